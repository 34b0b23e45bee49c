#!/bin/sh
# `make test`. Tests use no snapshot archive, and a mirror drops a .deb soon
# after it is superseded. When that has happened the suite runs on a fresh apt
# lock, laid over pins/ at compile time, and the checkout is left as it is.
set -eu
cd "$(dirname "$0")/.."
export BOXBUILD_APT_SNAPSHOT=off
unset BOXBUILD_TEST_RELOCKED

# The suite's output is long, so what went untested is reported after it.
report_untested() {
	if [ -z "${BOXBUILD_TEST_RELOCKED:-}" ]; then
		echo "test: NOTHING WAS TESTED on a daemon: a pinned input cannot be fetched, and no fresh apt lock could stand in"
		return
	fi
	cat <<-WORDS
		test: the mirror has dropped a locked .deb, so this run used a fresh apt lock. NOT TESTED:
		test:   - that the .debs in pins/apt_lock.go download and install
		test:   - the starter box's literal config digest
		test: 'make check-pins' fails if no source has it, and 'make pins ARGS=apt' moves the real lock forward
	WORDS
}

if ! bin/boxbuild pins fetch --harness starter; then
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"; report_untested >&2' EXIT
	trap 'exit 1' HUP INT TERM
	# The real locks are checked before the overlay replaces them.
	go test -short ./pins/...
	echo "test: a pinned input cannot be fetched, so apt is relocked in a copy of pins/" >&2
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
	export BOXBUILD_TEST_RELOCKED=1
fi

# Go's test cache cannot see daemons, so nothing is taken from it. `make lint` does the vetting.
go test -count=1 -vet=off -timeout 45m ./...
