#!/bin/sh
# Prints the clone's work: the id of a commit on HEAD that has the folder as it is now,
# a line for each piece of work that this commit lacks, an empty line, and a pack.
# The arguments are commits that the reader has. The clone is mounted read-only.
set -eu
git() { /usr/bin/git -c safe.directory='*' -c core.fsmonitor=false -c core.splitIndex=false -c core.safecrlf=false "$@"; }
exists() { git rev-parse --quiet --verify "$1^{commit}"; }

if [ ! -d .git ]; then
	echo "its .git folder is gone; run 'git init' in the clone" >&2
	exit 1
fi
export GIT_OBJECT_DIRECTORY=/var/tmp/objects GIT_ALTERNATE_OBJECT_DIRECTORIES="$PWD/.git/objects" GIT_INDEX_FILE=/var/tmp/index
export GIT_AUTHOR_NAME=boxbuild GIT_AUTHOR_EMAIL=boxbuild@localhost GIT_COMMITTER_NAME=boxbuild GIT_COMMITTER_EMAIL=boxbuild@localhost
mkdir $GIT_OBJECT_DIRECTORY
[ ! -f .git/index ] || cp -p .git/index $GIT_INDEX_FILE

# A repository inside this one is listed with a slash at its end, and cannot be added.
git add --update
git ls-files -z --others --exclude-standard >/var/tmp/new
sed -z '\,/$,d' /var/tmp/new | git update-index --add --replace -z --stdin
tree=$(git write-tree)
head=$(exists HEAD) || head=
snapshot=$(git commit-tree -m snapshot ${head:+-p "$head"} "$tree")
echo "$snapshot" | tee /var/tmp/revisions

for commit; do
	if exists "$commit" >/dev/null; then
		printf '^%s\n' "$commit" "$commit^{tree}" >>/var/tmp/revisions
	fi
done
leftovers "$snapshot" "$@"
echo
git pack-objects --revs --thin --stdout --quiet </var/tmp/revisions
