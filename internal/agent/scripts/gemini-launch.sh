# shellcheck shell=sh
link_notes "${GEMINI_CLI_HOME:?}/.gemini/BOXBUILD.md"

# The default settings read this. With no key, the user chooses how to log in.
export BOXBUILD_GEMINI_AUTH="${GEMINI_API_KEY:+gemini-api-key}"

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
