# shellcheck shell=sh
# Every launcher starts with this, after a line that sets $program.

# replace FILE writes its input there at once, since another launch may be reading.
replace() { cat >"$1.$$" && mv -f "$1.$$" "$1"; }

# notes prints what the agent should know of this box.
notes() {
	cat /usr/share/boxbuild/box.md /tmp/.boxbuild-notes.md 2>/dev/null
	[ "${BOXBUILD_NETWORK-}" != allowlist ] || cat /usr/share/boxbuild/allowlist.md
}

# link_notes FILE makes a link, because boxes that differ share the state.
link_notes() {
	notes | replace /tmp/.boxbuild-agent.md
	[ -L "$1" ] || { mkdir -p "${1%/*}" && ln -sf /tmp/.boxbuild-agent.md "$1"; }
}

# folders prints a JSON list of the folders in which the agent is not to ask for trust.
folders() { jq -nc '$ARGS.positional | unique' --args /workspace "$(pwd -P)" "$(git rev-parse --show-toplevel 2>/dev/null || pwd -P)"; }

# answer_version ARG... comes before all that needs the state, since a build asks for the version and has none.
answer_version() { [ "$*" != --version ] || exec "${program:?}" --version; }
