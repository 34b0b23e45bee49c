#!/usr/bin/env bash
# Asks of the box all that the pinned harness's tests do.
set -euo pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR

# They write to /tmp whatever TMPDIR says, and run the installer by its execute bit.
scratch=$(mktemp -d /tmp/stand-in-XXXX)
trap 'rm -rf "$scratch"' EXIT
install() { OPENCODE_CONFIG_DIR=$scratch "$(dirname "${BASH_SOURCE[0]}")/../install.sh"; }

# opencode must lie neither beside python3 nor among the system's programs.
said=$(PATH=$(dirname "$(command -v python3)"):/usr/bin:/bin install 2>&1 || true)
[[ $said == "opencode is not in PATH" ]]

# A second install overwrites the first, so copies of the tree must be writable.
echo '{"username": "kept"}' >"$scratch/opencode.json"
install
install
grep -q kept "$scratch/opencode.json"
grep -q kept "$scratch"/backup-*/opencode.json

# They read opencode's answers from a pipe, whole, and with no network or key.
holds() { python3 -c "import json, sys; it = json.load(sys.stdin); assert $1, it"; }
opencode debug config | holds '(it["model"], it["default_agent"]) == ("opencode/big-pickle", "implementer") and "tdd" in it["command"]'
opencode debug agent implementer | holds '{"permission": "bash", "pattern": "git push*", "action": "deny"} in it["permission"]'
opencode debug agent reviewer | holds '[r["action"] for r in it["permission"] if (r["permission"], r["pattern"]) == ("edit", "*")][-1] == "deny"'
skills=$(opencode debug skill)
[[ $skills == *tdd-workflow* && $skills == *prd-authoring* ]]
