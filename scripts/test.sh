#!/bin/sh
# `make test`. Tests use no snapshot archive, and a mirror drops a .deb soon
# after it is superseded. When that has happened the suite runs on a fresh apt
# lock, laid over pins/ at compile time, and the checkout is left as it is.
set -eu
cd "$(dirname "$0")/.."
export BOXBUILD_APT_SNAPSHOT=off

if ! bin/boxbuild pins fetch --harness starter; then
	# The real locks are checked before they are covered.
	go test -short ./pins/...
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	trap 'exit 1' HUP INT TERM
	echo "test: a pinned input cannot be fetched, so apt is locked anew in a copy of pins/" >&2
	cp -R pins "$scratch/pins"
	bin/boxbuild pins update apt --dir "$scratch/pins"

	entries=
	for lock in "$scratch"/pins/*_lock.go; do
		entries="$entries${entries:+,}\"$PWD/pins/${lock##*/}\":\"$lock\""
	done
	printf '{"Replace":{%s}}\n' "$entries" >"$scratch/overlay.json"
	GOFLAGS="$(go env GOFLAGS) -overlay=$scratch/overlay.json"
	export GOFLAGS

	# If this fails too, the cause was not a superseded .deb.
	go run ./cmd/boxbuild pins fetch --harness starter
	echo "test: the full suite runs on that copy; 'make pins ARGS=apt' moves the real lock forward" >&2
fi

# Go's test cache cannot see daemons, so nothing is taken from it.
go test -count=1 -timeout 45m ./...
