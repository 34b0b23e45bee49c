#!/bin/sh
# Takes opencode's binary out of its npm tarball. Argument: the pinned version.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
bin=/.build/out/usr/local/bin

check_inputs
mkdir -p "$bin"
# This takes two thirds of the time that tar and gzip do.
python3 - "/.build/in/$2" >"$bin/opencode" <<-'PYTHON'
	import shutil, sys, tarfile
	archive = tarfile.open(sys.argv[1])
	member = next(m for m in archive if m.name == "package/bin/opencode")
	shutil.copyfileobj(archive.extractfile(member), sys.stdout.buffer, 1 << 20)
PYTHON
chmod 755 "$bin/opencode"

status=0
found=$(HOME=/.build/tmp TMPDIR=/.build/tmp "$bin/opencode" --version) || status=$?
if [ "$status" -eq 132 ]; then
	echo "opencode needs a processor with AVX2, and the builder's has none: build on another machine (--addr)" >&2
	exit 1
fi
if [ "$status" -ne 0 ] || [ "$found" != "$1" ]; then
	echo "opencode --version printed '$found' and exited with $status, but the pin is $1" >&2
	exit 1
fi
fix_times /.build/out
