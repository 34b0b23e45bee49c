#!/bin/sh
# `make fuzz`: fuzz.sh TIME [PATTERN]. Go fuzzes one target at a time, so this
# takes each in turn, and goes on after a failure.
set -eu
cd "$(dirname "$0")/.."

targets=$(git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | sed 's|/[^/]*:func |:|' | grep -E -- "${2:-.}") || {
	echo "fuzz: no FOLDER:TARGET matches ${2:-}" >&2
	exit 2
}
failed=
for target in $targets; do
	echo "fuzz: $target" >&2
	go test -run '^$' -fuzz "^${target#*:}\$" -fuzztime "$1" "./${target%:*}" || failed="$failed $target"
done

if [ -n "$failed" ]; then
	echo "fuzz: failed:$failed" >&2
	exit 1
fi
