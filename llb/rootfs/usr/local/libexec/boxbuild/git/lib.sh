# shellcheck shell=dash

# The box's own copies of git's files. They go with the container.
# shellcheck disable=SC2034
private=/var/tmp/.boxbuild-git

# Succeeds if this process shares the stderr of the command that the user started.
reaches_user() {
	local pid=$$ parent
	while parent=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status") && [ "$parent" -gt 1 ]; do
		pid=$parent
	done
	[ /proc/$$/fd/2 -ef "/proc/$pid/fd/2" ]
}

# Prints $2 the first time that this box is given the key $1. What only a program
# hears, such as an agent, the host repeats when the box ends.
say_once() {
	[ ! -e "/tmp/.boxbuild-said-$1" ] || return 0
	true 2>/dev/null >"/tmp/.boxbuild-said-$1"
	printf 'boxbuild: %s\n' "$2" >&2
	reaches_user || printf '%s\n' "$2" 2>/dev/null >>/mnt/boxbuild/git-notes
}
