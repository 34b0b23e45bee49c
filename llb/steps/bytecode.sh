#!/bin/sh
# The layer of the system's bytecode.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

python3 -S /.build/step/compile_system.py
fix_times /usr
