#!/bin/sh
# Unpacks one npm tool and its dependencies. No code of theirs is run.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

check_inputs
python3 /.build/step/unpack_npm.py
fix_times /.build/out
