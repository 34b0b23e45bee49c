#!/bin/sh
# The layer of a team's files. Arguments: the source, mode and path of each.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

[ ! -d /.build/in ] || check_inputs
/usr/bin/python3 -I -S /.build/step/place_files.py /.build/out "$@"
fix_times /.build/out
