#!/usr/bin/env bash
# Copies config/ into opencode's configuration folder.
set -euo pipefail

source=$(cd "$(dirname "${BASH_SOURCE[0]}")/config" && pwd)
target=${OPENCODE_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/opencode}

while IFS= read -r -d '' file; do
	dest=$target/${file#"$source"/}
	if [[ -e $dest && $(<"$dest") != "$(<"$file")" ]]; then
		cp --backup=numbered -- "$dest" "$dest.old"
		echo "kept the previous $dest as $dest.old"
	fi
	install -D -m 644 -- "$file" "$dest"
done < <(find "$source" -type f -print0)

# opencode writes this file at start when it is missing, and gives up if the
# folder is read-only.
if [[ ! -e $target/.gitignore ]]; then
	printf '%s\n' node_modules package.json package-lock.json bun.lock .gitignore >"$target/.gitignore"
fi

echo "installed the starter harness in $target"
