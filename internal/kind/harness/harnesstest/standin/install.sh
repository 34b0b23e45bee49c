#!/usr/bin/env bash
# Asks of its surroundings all that the pinned harness's installer does.
set -euo pipefail

for tool in opencode python3; do
	command -v "$tool" >/dev/null || { echo "$tool is not in PATH" >&2 && exit 1; }
done
[[ $(opencode --version) =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]]

cd "$(dirname "${BASH_SOURCE[0]}")"
target=${OPENCODE_CONFIG_DIR:-$HOME/.config/opencode}
backup=$target/backup-$(date +%Y%m%d-%H%M%S)
mkdir -p "$backup"
find "$target" -mindepth 1 -maxdepth 1 ! -name 'backup-*' -exec cp -R -t "$backup" {} +

cp AGENTS.md "$target"
for kind in agent command skill; do
	rm -rf "${target:?}/$kind"
	cp -R "${kind}s" "$target/$kind"
done

# The here-document needs a temporary folder, and its text a UTF-8 locale.
python3 - "$target/opencode.json" <<'PYTHON'
import json, pathlib, sys

path = pathlib.Path(sys.argv[1])
settings = json.loads(path.read_text()) if path.exists() else {}
path.write_text(json.dumps(settings | json.loads(pathlib.Path("opencode.json").read_text())))
print("готово")
PYTHON
