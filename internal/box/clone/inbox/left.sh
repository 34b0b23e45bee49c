#!/bin/sh
# Goes before export.sh, and uses its git and its store for new objects.

# leftovers prints a line for each piece of work that none of the given commits has.
# The first is the snapshot of the folder. One that the clone lacks is skipped.
leftovers() (
	known=
	for commit; do
		if git rev-parse --quiet --verify "$commit^{commit}" >/dev/null; then
			known="$known --no-merged=$commit"
		fi
	done
	{
		# shellcheck disable=SC2086 # a list
		git for-each-ref $known --format='the branch %(refname:short)' refs/heads
		! git rev-parse --quiet --verify refs/stash >/dev/null || echo 'the stash'
		git ls-files -z --others --exclude-standard | sed -zn 'y/\n/ /; s,^\(.*\)/$,the repository \1,p' | tr '\0' '\n'
	} | head -n 100
)
