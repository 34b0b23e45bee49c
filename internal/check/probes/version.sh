# shellcheck shell=bash
# Usage: COMMAND VERSION
works "$1" --version
# Some print their name before or after the version.
[[ " $(<"${out:?}") " == *[[:space:]v]"$2"[[:space:]]* ]] || blame "$1 is not version $2"
