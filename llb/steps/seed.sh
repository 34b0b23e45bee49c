#!/bin/sh
# Unpacks just enough for dpkg-deb to run, on nothing but busybox. The result
# is a tool for later steps and no part of the image.
# Arguments: busybox itself, and the .deb that it came from.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
busybox=$1 package=$2

"$busybox" mkdir -p /busybox /usr/bin /usr/lib /usr/lib64
"$busybox" cp "$busybox" /busybox/busybox
/busybox/busybox --install /busybox
ln -s usr/bin usr/lib usr/lib64 /

check_inputs
# The client took busybox out of its .deb, so it has no hash of its own.
dpkg-deb -x "$package" /busybox/pinned
cmp "$busybox" /busybox/pinned/usr/bin/busybox

find /.build/in -name '*.deb' ! -path "$package" -print0 |
	xargs -0 -P "$(nproc)" -I{} dpkg-deb -x {} /
