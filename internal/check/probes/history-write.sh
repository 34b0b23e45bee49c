# shellcheck shell=bash
# Usage: TITLE FOLDER...
# For an agent that makes no session without a model, a file stands for one.
for folder in "${@:2}"; do
	works mkdir -p "$HOME/${folder#\~/}"
	works touch "$HOME/${folder#\~/}/$1"
done
