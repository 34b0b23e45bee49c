#!/bin/sh
# Merges a commit of the host into the clone, and prints the files with a conflict, each
# ended by NUL. The commit's only parent is the state that both sides know. The input is a pack.
# The last argument is the commit of an earlier sync, if its merge is resolved but not committed.
ref=$1 theirs=$2 name=$3 settled=$4
refuse() {
	echo "$1" >&2
	exit 1
}
git index-pack --stdin >/dev/null
shared=$(exists "$theirs^")

if [ -n "$settled" ] && [ "$settled" = "$(exists MERGE_HEAD)" ]; then
	stage_folder
	git commit --quiet --no-edit --no-gpg-sign --cleanup=strip
fi
for mark in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply; do
	[ ! -e ".git/$mark" ] || refuse "a merge, rebase or the like is in progress; finish or abort it there first"
done
[ -z "$(git ls-files --unmerged)" ] || refuse "a conflict is unresolved; resolve it in the clone first"

# Git would overwrite an ignored file where the host has added a file, or a folder.
git diff-tree -r -z --name-only --diff-filter=A "$shared" "$theirs" >/var/tmp/added
# shellcheck disable=SC2016 # for the inner shell
xargs -0r sh -c '
	for file; do
		if [ -e "$file" ] || [ -L "$file" ]; then printf "%s\0" "$file"; fi
		while [ "$file" != "${file%/*}" ]; do
			file=${file%/*}
			if [ -f "$file" ] || [ -L "$file" ]; then printf "%s\0" "$file"; fi
		done
	done' sh </var/tmp/added >/var/tmp/taken
in_the_way=$(xargs -0r git -c safe.directory='*' --literal-pathspecs ls-files --others --ignored --exclude-standard -- </var/tmp/taken)
[ -z "$in_the_way" ] || refuse "the host has added what would replace these ignored files; move them there first: $in_the_way"

# What is uncommitted becomes a commit, so that neither a conflict nor 'git merge --abort' can lose it.
before=$(exists HEAD) || before=
head=${before:-$shared}
committed=$(git rev-parse "$head^{tree}")
staged=$(git write-tree)
stage_folder
tree=$(git write-tree)
git diff-tree -r --name-only "$staged" "$tree" >/var/tmp/unstaged
if git diff-tree -r --name-only "$committed" "$staged" | grep -qFxf /var/tmp/unstaged; then
	head=$(git commit-tree -m "Staged work of the clone $name" -p "$head" "$staged")
	committed=$staged
fi
[ "$tree" = "$committed" ] || head=$(git commit-tree -m "Uncommitted work of the clone $name" -p "$head" "$tree")
# With the shared state as an ancestor, git takes that for the base of the merge. This commit
# changes no file, since a rebase would drop it.
git merge-base --is-ancestor "$shared" "$head" || head=$(git commit-tree -m "Mark what the host has seen" -p "$head" -p "$shared" "$tree")
git update-ref -m 'boxbuild work sync' HEAD "$head" "$before"
git update-ref "refs/remotes/$ref" "$theirs"

if ! git -c merge.directoryRenames=false merge --quiet --ff --commit --no-squash --no-edit --no-gpg-sign --no-verify-signatures \
	-m "Merge $ref into the clone $name" "refs/remotes/$ref" >&2; then
	exists MERGE_HEAD >/dev/null
	unmerged
fi
