#!/bin/sh
# Sends signal $1 to every process of session $2, which is one exec with all
# that it started. The Engine API has no call for this. It needs no fork, so it
# works at the limit of processes.
signal=$1 session=$2

# A whole group at once, and the command's own first: a script whose child was
# signalled before it would go on to its next line.
signalled=
signal_group() {
	case "$signalled " in *" $1 "*) return ;; esac
	signalled="$signalled $1"
	kill -s "$signal" -- "-$1" 2>/dev/null
}

signal_group "$session"
for stat in /proc/[0-9]*/stat; do
	read -r line 2>/dev/null <"$stat" || continue
	# shellcheck disable=SC2086 # the fields after the command's name
	set -- ${line##*') '}
	if [ "${4:-}" = "$session" ]; then signal_group "$3"; fi
done
exit 0
