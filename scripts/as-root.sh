#!/bin/sh
# as-root.sh COMMAND... runs tests that start private daemons. Anyone but root
# goes through sudo, with root's own home and so its own caches.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

! is_root || exec "$@"
may_sudo "run the tests as root" || die "the full suite starts private daemons, which needs root on Linux; 'go test -short ./...' runs anywhere"
# shellcheck disable=SC2016 # expanded by that shell
exec sudo -EH env -u XDG_CACHE_HOME -u XDG_RUNTIME_DIR -u GOCACHE -u GOMODCACHE -u GOPATH PATH="$PATH" sh -c 'scripts/setup.sh daemons && exec "$@"' sh "$@"
