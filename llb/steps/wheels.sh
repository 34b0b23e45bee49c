#!/bin/sh
# Usage: wheels.sh VENV [PYTHON]
# Installs some wheels of a venv into a layer of their own. Given an interpreter,
# it also makes the venv.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

check_inputs
if [ $# -gt 1 ]; then
	"$2" -m venv --without-pip "$1"
	mkdir -p "/.build/out${1%/*}"
	cp -a "$1" "/.build/out$1"
fi
"${2-python3}" /.build/step/install_wheels.py /.build/out "$1" /.build/in/*.whl
[ ! -d /.build/rootfs ] || cp -R /.build/rootfs/. /.build/out/
fix_times /.build/out
