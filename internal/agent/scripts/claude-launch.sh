# shellcheck shell=sh
answer_version "$@"
link_notes "${CLAUDE_CONFIG_DIR:?}/rules/boxbuild.md"

# Without a token it would ask for a login, which only Anthropic takes.
if [ -n "${BOXBUILD_OTHER_PROVIDER-}" ] && [ -z "${ANTHROPIC_API_KEY-}${ANTHROPIC_AUTH_TOKEN-}" ]; then
	export ANTHROPIC_AUTH_TOKEN=none
fi

# It keeps the answers to its first questions here, and knows a key by its last 20 characters.
answers=$CLAUDE_CONFIG_DIR/.claude.json
old=$(cat "$answers" 2>/dev/null)
new=$(printf %s "${old:-null}" | jq --argjson folders "$(folders)" '
	.hasCompletedOnboarding = true
	| .projects[$folders[]].hasTrustDialogAccepted = true
	| (env.ANTHROPIC_API_KEY // "")[-20:] as $key
	| if $key == "" then . else .customApiKeyResponses.approved |= (. + [$key] | unique) end' 2>/dev/null) &&
	[ "$new" != "$old" ] && (umask 077 && printf '%s\n' "$new" | replace "$answers")

exec "${program:?}" "$@"
