# shellcheck shell=bash
# Usage: TITLE FOLDER...
for folder in "${@:2}"; do
	[[ -e $HOME/${folder#\~/}/$1 ]] || fail "a file that the previous run left in $folder is gone"
done
echo "kept: ${*:2}"
