# shellcheck shell=bash
# Usage: KIND
cd /opt/opencode-harness 2>/dev/null || fail "the image has no harness"
if [[ ! -f tests/run.sh ]]; then
	installed=$(find -L "$HOME/.config/opencode" -type f ! -name .gitignore 2>/dev/null)
	[[ $1 == custom && -n $installed ]] && skip "this harness has no tests/run.sh"
	fail "the harness has no tests/run.sh"
fi
bash tests/run.sh >"${out:?}" 2>&1 && exit
status=$?
grep -rl --include='*.sh' $'\r$' . | sed 's/$/ has Windows (CRLF) line ends; save it with LF/'
blame "'bash tests/run.sh' exited with $status"
