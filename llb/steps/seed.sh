#!/bin/sh
# Unpacks just enough for unpack_debs.py to run, on nothing but busybox. The result
# is a tool for later steps and no part of the image.
# Arguments: busybox itself, the .deb that it came from, and Python's name.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
busybox=$1 package=$2 python=$3

"$busybox" mkdir -p /busybox /usr/bin /usr/lib /usr/lib64
"$busybox" cp "$busybox" /busybox/busybox
/busybox/busybox --install -s /busybox
ln -s usr/bin usr/lib usr/lib64 /
ln -s "$python" /usr/bin/python3

check_inputs
# The client took busybox out of its .deb, so it has no hash of its own.
dpkg-deb -x "$package" /.build/tmp
cmp "$busybox" /.build/tmp/usr/bin/busybox

find /.build/in -name '*.deb' ! -path "$package" -print0 |
	xargs -0 -P "$(nproc)" -I{} dpkg-deb -x {} /
