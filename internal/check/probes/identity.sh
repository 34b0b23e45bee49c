# shellcheck shell=bash
# Usage: AUTHOR KEY_VARIABLE KEY_SHA256
works git init --quiet repository
works git -C repository commit --quiet --allow-empty --message check
author="$(git config user.name) <$(git config user.email)>"
[[ $author == "$1" ]] || fail "git's identity is '$author', not '$1'"
[[ -n ${!2-} ]] || fail "$2 did not arrive"
[[ $(printf %s "${!2}" | sha256sum) != "$3 "* ]] || fail "$2 holds the real key, which must stay in the gateway"
