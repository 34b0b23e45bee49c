#!/bin/sh
# Begins every exec: says what the Engine API does not, then becomes the command
# after $1, in the folder $1. It never forks, and sets no variable that could
# be the user's.
# shellcheck disable=SC3043 # dash has local

# The process id is also the session's, by which the command is signalled. The
# count of OOM kills so far tells one of those from any other SIGKILL.
announce() {
	local file name count kills=0
	for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
		[ -r "$file" ] || continue
		while read -r name count; do
			if [ "$name" = oom_kill ]; then kills=$count; fi
		done <"$file"
	done
	echo "boxbuild-exec $$ $kills"
}
announce

if ! cd -- "$1" 2>/dev/null; then
	printf 'boxbuild: %s: no such folder in the sandbox\n' "$1" >&2
	exit 126
fi
shift
exec "$@"
