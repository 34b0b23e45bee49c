#!/bin/sh
# Unpacks an agent's npm tarball, and checks its version. Arguments: the pinned
# version and the program's path in the image. The step has a layout, or else
# takes out the program alone, and then the tarball and its path in it follow.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
program=/.build/out$2 name=${2##*/}

check_inputs
if [ $# -eq 2 ]; then
	/usr/bin/python3 /.build/step/unpack_npm.py
else
	mkdir -p "${program%/*}"
	# This takes two thirds of the time that tar and gzip do.
	python3 - "/.build/in/$3" "$4" >"$program" <<-'PYTHON'
		import shutil, sys, tarfile
		archive = tarfile.open(sys.argv[1])
		member = next(m for m in archive if m.name == sys.argv[2])
		shutil.copyfileobj(archive.extractfile(member), sys.stdout.buffer, 1 << 20)
	PYTHON
	chmod 755 "$program"
fi

status=0
found=$(HOME=/.build/tmp TMPDIR=/.build/tmp "$program" --version) || status=$?
if [ "$status" -eq 132 ]; then
	echo "$name needs a processor with AVX2, and the builder's has none: build on another machine (--addr)" >&2
	exit 1
fi
# Some print their name before or after the version.
case "$status: $found " in
0:*[\ v]"$1 "*) ;;
*)
	echo "$name --version printed '$found' and exited with $status, but the pin is $1" >&2
	exit 1
	;;
esac
fix_times /.build/out
