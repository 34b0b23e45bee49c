# shellcheck shell=bash
# Usage: AUTHOR KEY_SHA256
works git init --quiet repository
works git -C repository commit --quiet --allow-empty --message check
author="$(git config user.name) <$(git config user.email)>"
[[ $author == "$1" ]] || fail "git's identity is '$author', not '$1'"
[[ $(printf %s "${OPENCODE_API_KEY-}" | sha256sum) == "$2 "* ]] || fail "OPENCODE_API_KEY did not arrive"
