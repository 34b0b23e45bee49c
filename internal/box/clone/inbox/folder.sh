#!/bin/sh
# Goes before export.sh, survey.sh and sync.sh, and after the function import_stream.
set -eu
git() { /usr/bin/git -c safe.directory='*' -c core.fsmonitor=false -c core.splitIndex=false -c core.safecrlf=false -c core.hooksPath=/dev/null "$@"; }
exists() { git rev-parse --quiet --verify "$1^{commit}"; }
export GIT_AUTHOR_NAME=boxbuild GIT_AUTHOR_EMAIL=boxbuild@localhost GIT_COMMITTER_NAME=boxbuild GIT_COMMITTER_EMAIL=boxbuild@localhost

if [ ! -d .git ]; then
	echo "its .git folder is gone; run 'git init' in the clone" >&2
	exit 1
fi

# update runs update-index on the paths in a file, if there are any.
update() {
	paths=$1
	shift
	[ ! -s "$paths" ] || git ${streamed:+-c core.bigFileThreshold=1m} update-index "$@" -z --stdin <"$paths"
}

# find_changes lists how the folder differs from the index, for stage_changes.
find_changes() {
	git ls-files -z --others --exclude-standard >/var/tmp/new &
	# Git reads a file again at each look if it is from the index's own second, as much of a new clone is.
	git update-index -q --unmerged --ignore-submodules --refresh
	git diff-files -z --name-status --ignore-submodules=dirty >/var/tmp/status
	wait $!
	sed -zn '/^D/{n;p;d}; n' /var/tmp/status >/var/tmp/gone
	sed -zn '/^D/{n;d}; n;p' /var/tmp/status >/var/tmp/changed
	# A repository inside this one is listed with a slash at its end, and cannot be added.
	sed -z '\,/$,d' /var/tmp/new >>/var/tmp/changed
}

# stage_changes passes its arguments to update-index. Deleted files come first, since such a
# path may now lead through a file or a link.
# shellcheck disable=SC2120 # survey.sh has an argument
stage_changes() {
	update /var/tmp/gone --force-remove
	update /var/tmp/changed --add --remove --replace "$@"
}

# stage_folder makes the index hold the folder as it is now. It sets many_changes.
stage_folder() {
	find_changes
	many_changes=$(sed -zn '200{s/.*/yes/p;q}' /var/tmp/changed | tr -d '\0')
	# Git makes a file for each new object, which takes most of its time, but skips one that is in a pack.
	# It stores for itself whatever this pack lacks, so a name that fast-import refuses does no harm.
	if [ -n "$many_changes" ]; then
		import_stream "$(exists HEAD)" /var/tmp/gone /var/tmp/changed | git -c pack.compression=1 fast-import --quiet --depth=0 2>/dev/null ||
			rm -f .git/fast_import_crash_*
	fi
	# A large file goes straight into a pack. A partial clone would try to fetch it first.
	git config extensions.partialClone >/dev/null || streamed=yes
	stage_changes
}

# unmerged lists the files with a conflict, each ended by NUL.
unmerged() { git ls-files -z --unmerged | cut -z -f 2- | uniq -z; }
