# shellcheck shell=sh
# Codex warns if this is missing, even when asked for its version. A build does not set it.
[ -z "${CODEX_HOME-}" ] || mkdir -p "$CODEX_HOME"
answer_version "$@"

# Codex takes a provider only from its settings, and its built-in one wants a login even with a key.
[ -z "${OPENAI_API_KEY-}" ] || : "${BOXBUILD_CODEX_URL:=https://api.openai.com/v1}" "${BOXBUILD_CODEX_KEY:=OPENAI_API_KEY}"
if [ -z "$(printenv "${BOXBUILD_CODEX_KEY-}")" ]; then
	# A login to OpenAI works with the built-in one alone.
	[ "${BOXBUILD_CODEX_KEY-}" != OPENAI_API_KEY ] || BOXBUILD_CODEX_URL=
	BOXBUILD_CODEX_KEY=
fi

# /etc/codex/config.toml leads here. The user's own file wins over it. A string of JSON is one of TOML.
jq -nr --arg notes "$(notes)" --arg url "${BOXBUILD_CODEX_URL-}" --arg key "$BOXBUILD_CODEX_KEY" --argjson folders "$(folders)" '
	"developer_instructions = \($notes | tojson)",
	"approval_policy = \"never\"",
	"sandbox_mode = \"danger-full-access\"",
	"notice.hide_full_access_warning = true",
	"projects.\($folders[] | tojson).trust_level = \"trusted\"",
	"check_for_update_on_startup = false",
	"analytics.enabled = false",
	# Its background server would be a copy that updates itself, shared by the boxes of a workspace.
	"features.daemon_auto_start = false",
	"features.daemon_updates = false",
	if env.BOXBUILD_NETWORK then "features.plugins = false", "tui.show_tooltips = false" else empty end,
	if $url == "" then empty else
		"model_provider = \"boxbuild\"",
		"[model_providers.boxbuild]",
		"name = \"boxbuild\"",
		"base_url = \($url | tojson)",
		if $key == "" then empty else "env_key = \($key | tojson)" end
	end' | replace /tmp/.boxbuild-codex.toml

# Outside a repository it refuses a task, whatever the settings say.
case "${1-}: $* " in
*' --skip-git-repo-check '*) ;;
exec:* | e:*) shift && set -- exec --skip-git-repo-check "$@" ;;
esac
exec "${program:?}" "$@"
