# shellcheck shell=bash
# Usage: AGENT "SKILL..." [PHRASE...]
# Without an AGENT, it expects what the harness installed.
agent=$1
read -ra skills <<<"$2"
shift 2
config=$HOME/.config/opencode

# opencode cuts long output short on a pipe, so it goes to a file.
ask() { opencode debug "$1" >"${out:?}.$1" 2>"$out" || blame "'opencode debug $1' exited with $?"; }
ask config
ask skill
found=$(jq -r '.default_agent // empty' "$out.config")

if [[ -z $agent ]]; then
	agent=$found
	mapfile -t skills < <(find -L "$config" -name SKILL.md -printf '%h\n' | sed 's|.*/||' | sort)
	[[ -n $agent || ${#skills[@]} -gt 0 ]] || fail "the harness installed no default agent and no skill"
elif ! jq -e --arg name "$agent" '.agent[$name]' "$out.config" >/dev/null; then
	fail "opencode knows no agent '$agent'"
fi
[[ $found == "$agent" ]] || fail "the default agent is '$found', not '$agent'"
for skill in "${skills[@]}"; do
	jq -e --arg name "$skill" 'any(.name == $name)' "$out.skill" >/dev/null || fail "opencode knows no skill '$skill'"
done
for phrase; do
	grep -qsF -- "$phrase" "$config/AGENTS.md" || fail "$config/AGENTS.md lacks '$phrase'"
done
echo "agent ${agent:-(built in)}; skills ${skills[*]:-(none)}"
