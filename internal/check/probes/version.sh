# shellcheck shell=bash
# Usage: VERSION
works opencode --version
grep -qxF -- "$1" "${out:?}" || blame "opencode is not version $1"
