#!/bin/sh
# Rewrites .debs without compression. dpkg would decompress them one at a time
# while installing; here all cores do it, and before the core is even ready.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

# member prints the header of a file in an ar archive. Tar files have an even size, so
# there is no padding.
member() {
	printf '%-16s%-12s%-6s%-6s%-8s%-10s`\n' "$1" 0 0 0 100644 "$2"
}

decompress() {
	name=${1%.*.deb}
	out=/.build/out/$name.deb control=/.build/tmp/$name.tar
	/usr/bin/dpkg-deb --ctrl-tarfile "$1" >"$control"
	{
		printf '!<arch>\n'
		member debian-binary 4 && echo 2.0
		member control.tar "$(stat -c %s "$control")" && cat "$control"
	} >"$out"

	# The data is written once, and its size filled in afterwards.
	header=$(stat -c %s "$out")
	member data.tar 0 >>"$out"
	/usr/bin/dpkg-deb --fsys-tarfile "$1" >>"$out"
	member data.tar $(($(stat -c %s "$out") - header - 60)) |
		dd of="$out" bs=1 seek="$header" conv=notrunc status=none
}

cd /.build/in
if [ $# -gt 0 ]; then
	decompress "$1"
else
	check_inputs
	# Largest first, so that no core is left with a big one at the end.
	# shellcheck disable=SC2011 # package names are plain
	ls -S | xargs -n 1 -P "$(nproc)" sh "$0"
fi
