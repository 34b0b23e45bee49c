#!/bin/sh
# `make api`. Fails if a program written against the release would no longer compile.
set -eu
cd "$(dirname "$0")/.."

release=9bbc65d60d9a88b88dedd1a34295a89a50a720ea

# A shallow clone may lack it.
git cat-file -e "$release^{commit}" 2>/dev/null || git fetch --quiet origin $release || {
	echo "api: this clone lacks the released commit $release; get it with: git fetch --unshallow" >&2
	exit 1
}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
git archive $release | tar -x -C "$scratch"

go -C scripts/tools/apicheck test .
go -C scripts/tools/apicheck run . "$scratch" "$PWD"
echo "api: compatible with $release" >&2
