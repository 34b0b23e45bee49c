#!/bin/sh
# Compiles the library that is preloaded into git. Argument: its path in the image.
# The packages may be only unpacked, with no 'cc' yet.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

mkdir -p "/.build/out${1%/*}"
cd /.build/step
# One unit, so that the compiler starts once.
cat git_*.c | grep -vxF '#include "git.h"' |
	TMPDIR=/.build/tmp gcc -include git.h -x c -O1 -Wall -U_FORTIFY_SOURCE -shared -fPIC -s -o "/.build/out$1" -
chmod 644 "/.build/out$1"
fix_times /.build/out
