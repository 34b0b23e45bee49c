#!/bin/sh
# Installs one stage of apt packages on top of the stages before it.
# Argument: install, or one of its two halves, unpack and configure.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

skip_fsync ""
[ "$1" = configure ] || unpack_debs /.build/debs
[ "$1" = unpack ] || dpkg --configure --pending
finish_layer
