#!/bin/sh
# Kills every process whose environment holds $1. It needs no fork, so it works
# at the limit of processes.
mark=$1

is_marked() {
	# read drops the NUL bytes between the variables.
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in *"$mark"*) return 0 ;; esac
	done <"$1"
	return 1
}

# A process may fork between the listing and its end, hence several rounds.
for _ in 1 2 3 4 5 6 7 8 9 10; do
	found=
	for process in /proc/[0-9]*; do
		line=
		if is_marked "$process/environ" && kill -s KILL "${process#/proc/}"; then found=1; fi
	done 2>/dev/null
	[ -n "$found" ] || break
done
