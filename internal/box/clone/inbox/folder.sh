#!/bin/sh
# Goes before export.sh and sync.sh.
set -eu
git() { /usr/bin/git -c safe.directory='*' -c core.fsmonitor=false -c core.splitIndex=false -c core.safecrlf=false -c core.hooksPath=/dev/null "$@"; }
exists() { git rev-parse --quiet --verify "$1^{commit}"; }
export GIT_AUTHOR_NAME=boxbuild GIT_AUTHOR_EMAIL=boxbuild@localhost GIT_COMMITTER_NAME=boxbuild GIT_COMMITTER_EMAIL=boxbuild@localhost

if [ ! -d .git ]; then
	echo "its .git folder is gone; run 'git init' in the clone" >&2
	exit 1
fi

# stage_folder makes the index hold the folder as it is now.
stage_folder() {
	# Files over this size go into one pack, which is faster to make and to remove than a file
	# for each. A partial clone would try to fetch each of them first.
	packed=core.bigFileThreshold=1
	! git config extensions.partialClone >/dev/null || packed=core.bigFileThreshold=512m
	git -c $packed add --update
	# A repository inside this one is listed with a slash at its end, and cannot be added.
	git ls-files -z --others --exclude-standard >/var/tmp/new
	sed -z '\,/$,d' /var/tmp/new | git -c $packed update-index --add --replace -z --stdin
}

# unmerged lists the files with a conflict, each ended by NUL.
unmerged() { git ls-files -z --unmerged | cut -z -f 2- | uniq -z; }
