# What every step shares. A step's own files are in /.build/step, its pinned
# inputs in /.build/in, and a step that builds a layer apart writes it to
# /.build/out.
# shellcheck shell=sh
set -eu
umask 022

# check_inputs fails unless each input has the hash that the graph records.
check_inputs() (
	cd /.build/in
	report=$(sha256sum -c /.build/step/SHA256SUMS 2>&1) && return
	echo "$report" | grep -v ': OK$' >&2
	echo "an input's bytes differ from its pin" >&2
	return 1
)

# fix_times gives everything under a folder the image's one timestamp. Files
# that have it already are left alone, or they would be copied into this layer.
# Further arguments are tests for find.
fix_times() {
	top=$1
	shift
	find "$top" -xdev -mindepth 1 \
		\( -path /.build -o -path /dev -o -path /proc -o -path /sys -o -path /etc/hosts -o -path /etc/resolv.conf \) -prune \
		-o \( -newermt "@$SOURCE_DATE_EPOCH" -o ! -newermt "@$((SOURCE_DATE_EPOCH - 1)).999999999" \) "$@" \
		-exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
}
