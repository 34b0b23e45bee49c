#!/bin/sh
# Prints the clone's work: the id of a commit on HEAD that has the folder as it is now,
# a line for each piece of work that this commit lacks, an empty line, and a pack.
# The arguments are commits that came from the host. The input is what the reader has:
# a line of commits, and files as 'git mktree' takes them. The clone is mounted read-only.
export GIT_OBJECT_DIRECTORY=/var/tmp/objects GIT_ALTERNATE_OBJECT_DIRECTORIES="$PWD/.git/objects" GIT_INDEX_FILE=/var/tmp/index
# What git writes here ends with the container, so it need not wait for the disk.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.fsync GIT_CONFIG_VALUE_0=none
mkdir -p $GIT_OBJECT_DIRECTORY/pack
[ ! -f .git/index ] || cp -p .git/index $GIT_INDEX_FILE
read -r held
held_files=$(git mktree --missing)

message=snapshot
# Like a binary file, one that a side has deleted gets no markers, so only 'git add' says that it is to stay.
one_sided() { git ls-files -z --unmerged | grep -zE '^[0-9a-f ]* [23][[:space:]]' | cut -z -f 2- | uniq -zu; }
if [ -n "$(git ls-files --unmerged)" ]; then
	[ -z "$(unmerged | LC_ALL=C xargs -0r grep -slaP '^<<<<<<< |\x00' --)" ] || message=unresolved
	[ -z "$(one_sided | xargs -0r ls -d -- 2>/dev/null)" ] || message=unresolved
fi
stage_folder
tree=$(git write-tree)
head=$(exists HEAD) || head=
# While a sync is being merged, the folder already has the host's changes.
syncing=$(exists MERGE_HEAD) || syncing=
case " $* " in *" $syncing "*) ;; *) syncing= ;; esac
snapshot=$(git commit-tree -m $message ${head:+-p "$head"} ${syncing:+-p "$syncing"} "$tree")
echo "$snapshot"

printf '%s\n' "$snapshot" "^$held_files" >/var/tmp/revisions
for commit in $held; do
	if exists "$commit" >/dev/null; then
		printf '^%s\n' "$commit" "$commit^{tree}" >>/var/tmp/revisions
	fi
done
leftovers "$snapshot" "$@"
echo
# Deltas for many files take longer to find than to do without. Offsets keep a reader
# that is a partial clone from looking for each delta's base in its whole history.
git pack-objects --revs --thin --stdout --quiet --delta-base-offset ${many_changes:+--window=0} </var/tmp/revisions
