#!/bin/sh
# Installs some packages of /opt/conda into a layer of their own.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

check_inputs
python3 /.build/step/install_conda.py "$@" /.build/out /.build/in/*
fix_times /.build/out
