#!/bin/sh
# `make run`. It passes --fallback, so that a newcomer gets a box even when a
# pinned input has gone; boxbuild then says what it took instead.
set -eu
cd "$(dirname "$0")/.."
. scripts/daemons.sh

# sg gives this login the group that the set-up has just put the user in.
if joined_docker; then
	command=scripts/run.sh
	for word; do
		command="$command '$(printf '%s' "$word" | sed "s/'/'\\\\''/g")'"
	done
	exec sg docker -c "$command"
fi

# Passing ./workspace explicitly avoids a notice about it. A box could have planted a link.
workspace=
[ ! -d workspace ] || [ -L workspace ] || workspace=workspace

if [ $# -gt 0 ] || { [ -t 0 ] && [ -t 1 ]; }; then
	exec bin/boxbuild run --fallback --workspace="$workspace" "$@"
fi

echo "There is no terminal for opencode, so here is what the box holds. Try: make run ARGS='pytest -q'" >&2
# shellcheck disable=SC2016 # expanded in the box
exec bin/boxbuild run --fallback --workspace="$workspace" sh -ec '
	echo "opencode $(opencode --version)"
	for tool in python3 git pytest ruff mypy; do "$tool" --version; done
	echo "ipython $(ipython --version)"' </dev/null
