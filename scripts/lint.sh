#!/bin/sh
# `make lint`. Every linter runs, so that one pass shows all there is to fix.
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH

failed=
check() {
	name=$1
	shift
	echo "lint: $name" >&2
	"$@" || failed="$failed $name"
}

# sources lists the files that end in .EXTENSION or whose #! line matches PATTERN.
sources() {
	{
		git ls-files --cached --others --exclude-standard -- "*.$1"
		git grep --untracked -I -n -E "^#!.*[/ ]($2)( |\$)" | sed -n 's/:1:#!.*//p'
	} | sort -u
}

go_tool() {
	go tool -modfile="scripts/tools/$1.mod" "$@"
}

# Each program stands alone, and several have no .py in their name.
mypy_each() {
	status=0
	for file; do
		mypy --config-file scripts/tools/mypy.ini "$file" || status=1
	done
	return $status
}

# The example projects import libraries that only their boxes have.
python=$(sources py 'python3?' | grep -v '^examples/')
shell=$(sources sh 'sh|bash')
javascript=$(sources js node)

# This includes go vet.
check golangci-lint go_tool golangci-lint run
# shellcheck disable=SC2086 # lists of files
{
	check ruff ruff check --quiet --config scripts/tools/ruff.toml $python
	check ruff-format ruff format --quiet --check --config scripts/tools/ruff.toml $python
	check mypy mypy_each $python
	check shellcheck shellcheck --external-sources $shell
	check oxlint oxlint --config scripts/tools/oxlint.json --deny-warnings --format unix $javascript
}
check actionlint go_tool actionlint examples/github-actions.yml

if [ -n "$failed" ]; then
	echo "lint: failed:$failed" >&2
	exit 1
fi
