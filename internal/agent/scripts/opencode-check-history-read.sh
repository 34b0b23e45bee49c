# shellcheck shell=bash
# Usage: TITLE
works opencode session list --format json
grep -qF -- "$1" "${out:?}" || fail "a session of the previous run is gone"
