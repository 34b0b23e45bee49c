#!/bin/bash
# Runs the function $0 in a box that reaches only the server $1. pip's index is there, below the token $2,
# which the box sees masked.
set -eEux
trap 'echo "failed at line $LINENO"' ERR
server=$1 real=$2 token=${2//?/x}
if env | grep "$real"; then false; fi
project() {
	rm -rf .venv uv.lock
	printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["alpha"]\n' >pyproject.toml
	printf '%s\n' "$@" >>pyproject.toml
}
lacks() { if grep -sE "$1" ./*.toml ./*.lock; then false; fi; }
clean() { lacks "$real|$token|pa55word|$server"; }
prints() { [ "$("${@:2}")" = "$1" ]; }
state() { cat ./*.toml ./*.lock 2>/dev/null || true; }
unchanged_by() {
	local before
	before=$(state)
	"$@"
	[ "$before" = "$(state)" ]
}
fails_saying() {
	local said
	if said=$("${@:2}" 2>&1); then false; else grep -F "$1" <<<"$said" || { echo "$said" && false; }; fi
}

installers_reach_the_mirror() {
	uv venv --quiet "$TMPDIR/venv"
	uv --quiet pip install --python "$TMPDIR/venv" private
	prints "private from the mirror" "$TMPDIR/venv/bin/private"
	prints "private from the mirror" uvx private
	prints "private from the mirror" uv run --no-project --with private private
}

mirror() {
	project
	prints "alpha from the mirror" uv run alpha
	uv add beta
	clean
	grep -F "registry = \"$(python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.simple_url)')\"" uv.lock
	rm -r .venv && uv cache clean
	unchanged_by uv sync --locked
	unchanged_by uv lock --upgrade
	unchanged_by prints "beta from the mirror" uv run uv run beta
	unchanged_by fails_saying "only as a mirror of PyPI" uv add private
	rm -r .venv
	unchanged_by setup.sh project
	prints "beta from the mirror" .venv/bin/beta

	echo alpha | uv pip compile --quiet - -o pylock.toml
	echo 'import alpha; alpha.main()' >script.py
	uv add --script script.py alpha && uv lock --script script.py
	prints "alpha from the mirror" uv run script.py
	(cd / && uv --project /workspace remove beta)
	: "a uv that a tool brings"
	unchanged_by fails_saying "403 Forbidden" uvx --from alpha sh -c '/opt/uv/bin/uv lock --upgrade --no-cache'
	installers_reach_the_mirror
	clean
	if grep "$token" script.py; then false; fi
}

own_index() {
	for setting in $'[[tool.uv.index]]\ndefault = true\nurl' $'[tool.uv]\nindex-url'; do
		project "$setting = \"$server/own/simple\""
		unchanged_by setup.sh project
		prints "alpha from its own" .venv/bin/alpha
		uv add beta
		prints "beta from its own" uv run beta
		uv pip install private
		prints "private from its own" .venv/bin/private
		rm -r .venv
		unchanged_by setup.sh project
		prints "beta from its own" .venv/bin/beta
		lacks "$token"
	done
}

named_mirror() {
	: "the project names it, and pip has the login"
	project '[[tool.uv.index]]' 'default = true' "url = \"$server/$real/simple/\""
	uv add private
	: "only the lock names it"
	project
	uv lock --default-index "$PIP_INDEX_URL"
	unchanged_by prints "alpha from the mirror" uv run alpha
	uv add private
	lacks pa55word
	if grep "$token" pyproject.toml; then false; fi
}

other_paths() {
	project
	for command in "run alpha" "add beta" lock sync; do
		# shellcheck disable=SC2086 # two words
		unchanged_by fails_saying "setup.sh project" uv $command
	done
	unchanged_by setup.sh project
	prints "alpha from the mirror" .venv/bin/alpha
	installers_reach_the_mirror
	clean
}

"$0"
echo "all is well"
