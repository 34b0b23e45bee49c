#!/bin/sh
# Prints a line with the id of the commit $1, and then how the folder differs from that, in
# git's raw format. It waits for its input to end first. The clone is mounted read-only.
cat >/dev/null
export GIT_INDEX_FILE=/var/tmp/index
[ ! -f .git/index ] || cp -p .git/index $GIT_INDEX_FILE
git rev-parse --verify "$1^{commit}"

# Git does not look at a file that is marked assume-unchanged, whose tag is in lower case.
git ls-files -z -v >/var/tmp/listed
sed -zn 's/^h //p' /var/tmp/listed >/var/tmp/assumed
update /var/tmp/assumed --no-assume-unchanged

find_changes
stage_changes --info-only
git diff-index --cached --raw -z --no-abbrev --no-renames --ignore-submodules=dirty "$1"
