#!/bin/sh
# Leaves the current folder empty but for a mark that has the clone's id. If it has content that
# no such mark accounts for, this changes nothing and prints the names, each ended by NUL.
set -eu
mark=$1 spared=$2 id=$3
content() { find . -mindepth 1 -maxdepth 1 ! -name "$mark" ! -name "$spared" "$@"; }

if [ -f "$mark" ] && [ "$(head -c 100 "$mark")" = "$id" ]; then
	content -exec rm -rf -- {} +
	exit
fi
content -printf '%P\0' >/var/tmp/content
if [ -s /var/tmp/content ]; then
	sort -z /var/tmp/content
else
	rm -f "$mark"
	echo "$id" >"$mark"
fi
