#!/bin/sh
# Makes the current folder a repository. The input is four files, whose sizes are
# the last arguments, and then a pack.
set -eu
format=$1 branch=$2 base=$3 start=$4
git() { /usr/bin/git -c safe.directory='*' -c checkout.workers=0 "$@"; }

# A try that was killed may have left something. No command of the user's has run here.
find . -mindepth 1 -delete
git init --quiet --object-format="$format" --initial-branch="$branch"
head -c "$5" >.git/info/exclude
head -c "$6" >.git/packed-refs
head -c "$7" >.git/shallow
head -c "$8" >/var/tmp/withheld
[ -s .git/shallow ] || rm .git/shallow
git index-pack --stdin >/dev/null

git update-ref HEAD "$base"
git read-tree "$start"
git update-index --skip-worktree -z --stdin </var/tmp/withheld
git checkout-index --all --index
# What was uncommitted on the host is uncommitted here.
[ "$start" = "$base" ] || git reset --quiet
