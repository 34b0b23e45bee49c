# shellcheck shell=bash
# Usage: KIND
cd /opt/opencode-harness 2>/dev/null || fail "the image has no harness"
if [[ ! -f tests/run.sh ]]; then
	installed=$(find -L "$HOME/.config/opencode" -type f ! -name .gitignore 2>/dev/null)
	[[ $1 == custom && -n $installed ]] && skip "this harness has no tests/run.sh"
	fail "the harness has no tests/run.sh"
fi
works bash tests/run.sh
