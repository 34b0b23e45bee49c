#!/bin/sh
# Checks that the box has the command of a team's own agent. Arguments: the
# command, the image's PATH, and the file that records it.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

if ! (PATH=$2 && command -v -- "$1" >/dev/null); then
	echo "the box has no command '$1': check the agent's package and command" >&2
	exit 1
fi
mkdir -p "/.build/out${3%/*}"
printf '%s\n' "$1" >"/.build/out$3"
fix_times /.build/out
