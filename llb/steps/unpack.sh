#!/bin/sh
# Adds the files of some apt packages to the root in /.build/out, for first_setup.sh to set up.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

check_inputs
# The client starts on this layer when it sees output.
echo "Unpacking $(wc -l </.build/step/SHA256SUMS) packages"
/usr/bin/python3 -S /.build/step/unpack_debs.py /.build/out /.build/step/dpkg.cfg /.build/in/*.deb
