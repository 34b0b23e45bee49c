#!/bin/sh
# Prints a line with the id of the commit $1, and then how the folder differs from that, in
# git's raw format. It waits for its input to end first. The clone is mounted read-only.
set -eu
git() { /usr/bin/git -c safe.directory='*' -c core.fsmonitor=false -c core.splitIndex=false -c core.safecrlf=false "$@"; }
# update runs update-index on the paths in a file, if there are any.
update() {
	paths=$1
	shift
	[ ! -s "$paths" ] || git update-index "$@" -z --stdin <"$paths"
}

cat >/dev/null
export GIT_INDEX_FILE=/var/tmp/index
[ ! -f .git/index ] || cp -p .git/index $GIT_INDEX_FILE
git rev-parse --verify "$1^{commit}"

# Git does not look at a file that is marked assume-unchanged, whose tag is in lower case.
git ls-files -z -v --cached --others --exclude-standard >/var/tmp/listed
sed -zn 's/^h //p' /var/tmp/listed >/var/tmp/assumed
update /var/tmp/assumed --no-assume-unchanged

# Deleted files come first, since such a path may now lead through a file or a link.
git diff-files -z --name-status --ignore-submodules=dirty >/var/tmp/status
sed -zn '/^D/{n;p;d}; n' /var/tmp/status >/var/tmp/gone
sed -zn '/^D/{n;d}; n;p' /var/tmp/status >/var/tmp/changed
update /var/tmp/gone --force-remove
# A repository inside this one is listed with a slash at its end, and cannot be added.
sed -zn '\,/$,d; s/^? //p' /var/tmp/listed >>/var/tmp/changed
update /var/tmp/changed --add --remove --replace --info-only
git diff-index --cached --raw -z --no-abbrev --no-renames --ignore-submodules=dirty "$1"
