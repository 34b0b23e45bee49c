# What bash reads before a hook's script. It tells run_hook.py of a missing program,
# wherever the hook sends the complaint. A call whose output is all discarded is a probe.
# shellcheck shell=bash
command_not_found_handle() {
	if ! [[ /dev/fd/1 -ef /dev/null && /dev/fd/2 -ef /dev/null ]] && [[ -w ${BOXBUILD_HOOK_MISSES-} ]]; then
		printf '%s\n' "$1" >>"$BOXBUILD_HOOK_MISSES"
	fi
	printf '%s: line %s: %s: command not found\n' "${BASH_SOURCE[1]-$0}" "${BASH_LINENO[0]}" "$1" >&2
	return 127
}

# shellcheck source=/dev/null
[[ ! -r ${BOXBUILD_HOOK_BASH_ENV-} ]] || . "$BOXBUILD_HOOK_BASH_ENV"
