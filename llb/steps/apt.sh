#!/bin/sh
# Installs one stage of apt packages on top of the stages before it.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

skip_fsync ""
install_debs /.build/debs
finish_layer
