#!/bin/sh
# Checks an agent's version. Arguments: the pinned version, the program's path in
# the image, and the empty file to write if it is right.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
name=${2##*/}

status=0
found=$(HOME=/.build/tmp TMPDIR=/.build/tmp "$2" --version) || status=$?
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
mkdir -p "/.build/out${3%/*}"
: >"/.build/out$3"
fix_times /.build/out
