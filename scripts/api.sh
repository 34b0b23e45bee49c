#!/bin/sh
# `make api`. Fails if a program that follows the release's docs and examples no
# longer works. They are read from the release's commit, so editing today's
# copies cannot make this pass.
set -eu
cd "$(dirname "$0")/.."

release=9bbc65d60d9a88b88dedd1a34295a89a50a720ea

# A shallow clone may lack it.
git cat-file -e "$release^{commit}" 2>/dev/null || git fetch --quiet origin $release || {
	echo "api: this clone lacks the released commit $release; get it with: git fetch --unshallow" >&2
	exit 1
}
module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
trap 'exit 1' HUP INT TERM

examples=$(git grep -l '^func Example' $release -- '*_test.go')
# shellcheck disable=SC2046 # a list of files
git archive --output "$module/release.tar" $release 'examples/goapi/*.go' $(echo "$examples" | cut -d: -f2)
tar -x -f "$module/release.tar" -C "$module"
cp scripts/testdata/documented.go "$module"

# Like a user's program, this is another module, which cannot import internal/.
cp go.mod go.sum "$module"
go -C "$module" mod edit -module example.com/documented -require boxbuild@v0.0.0 -replace "boxbuild=$PWD"

# Everything is compiled. Only examples with an Output comment run, and those need no daemon.
# vet would look for the names of the examples in packages that are not here.
go -C "$module" test -vet=off -run '^Example' ./... || {
	echo "api: a program that follows the docs or examples of $release no longer works" >&2
	exit 1
}
echo "api: the documented programs of $release still work" >&2
