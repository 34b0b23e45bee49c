#!/bin/sh
# Sends signal $1 to every process of session $2, which is one exec with all
# that it started. The Engine API has no call for this. It needs no fork, so it
# works at the limit of processes.
signal=$1 session=$2
for stat in /proc/[0-9]*/stat; do
	read -r line 2>/dev/null <"$stat" || continue
	# shellcheck disable=SC2086 # the fields after the command's name
	set -- ${line##*') '}
	if [ "${4:-}" = "$session" ]; then kill "-$signal" "${line%% *}" 2>/dev/null; fi
done
exit 0
