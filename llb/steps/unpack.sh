#!/bin/sh
# Unpacks one stage of apt packages, for configure.sh to set up.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

skip_fsync ""
unpack_debs /.build/debs
finish_layer
