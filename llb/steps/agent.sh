#!/bin/sh
# Unpacks an agent's npm tarball. The step has a layout, or else takes out the program
# alone. Its arguments are then the tarball, and the program's path in it and in the image.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

check_inputs
# The client starts on this layer when it sees output.
echo "Unpacking the agent"
if [ $# -eq 0 ]; then
	/usr/bin/python3 /.build/step/unpack_npm.py
else
	program=/.build/out$3
	mkdir -p "${program%/*}"
	# This takes two thirds of the time that tar and gzip do.
	python3 - "/.build/in/$1" "$2" >"$program" <<-'PYTHON'
		import shutil, sys, tarfile
		archive = tarfile.open(sys.argv[1])
		member = next(m for m in archive if m.name == sys.argv[2])
		shutil.copyfileobj(archive.extractfile(member), sys.stdout.buffer, 1 << 20)
	PYTHON
	chmod 755 "$program"
fi
fix_times /.build/out
