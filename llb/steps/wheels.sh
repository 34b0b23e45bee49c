#!/bin/sh
# Installs some wheels of /opt/devtools into a layer of their own. With the
# argument "venv" it also makes the venv that they all share.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

check_inputs
if [ "${1-}" = venv ]; then
	python3 -m venv --without-pip /opt/devtools
	mkdir /.build/out/opt
	cp -a /opt/devtools /.build/out/opt/
fi
python3 /.build/step/install_wheels.py /.build/out /opt/devtools /.build/in/*.whl
fix_times /.build/out
