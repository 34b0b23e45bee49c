# shellcheck shell=sh
answer_version "$@"
link_notes "${GEMINI_CLI_HOME:?}/.gemini/BOXBUILD.md"

# The default settings read this. With no key, the user chooses how to log in.
export BOXBUILD_GEMINI_AUTH="${GEMINI_API_KEY:+gemini-api-key}"
# A shared login comes without the setting that chose it.
[ ! -e "$GEMINI_CLI_HOME/.gemini/oauth_creds.json" ] || : "${BOXBUILD_GEMINI_AUTH:=oauth-personal}"

# Until it knows a login's address, it asks for that at each start, of a host that the allowlist lacks.
accounts=$GEMINI_CLI_HOME/.gemini/google_accounts.json
if [ "${BOXBUILD_NETWORK-}" = allowlist ] && [ -e "${accounts%/*}/oauth_creds.json" ] && [ -z "$(jq -r '.active // ""' "$accounts" 2>/dev/null)" ]; then
	echo '{"active": "your account", "old": []}' | replace "$accounts"
fi

# No setting turns its prompts off, and it refuses the flag beside another mode or a subcommand.
for word; do
	case $word in
	-y | --yolo | --approval-mode*) exec "${program:?}" "$@" ;;
	esac
done
case ${1-} in
mcp | extension | extensions | skill | skills | hook | hooks | gemma) exec "${program:?}" "$@" ;;
esac
exec "${program:?}" --approval-mode=yolo "$@"
