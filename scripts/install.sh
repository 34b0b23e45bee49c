#!/bin/sh
# `make install`: install.sh LDFLAGS PREFIX ARCH... The gateway's image is made of a
# Linux binary for the architecture that runs it, which boxbuild looks for in libexec.
set -eu
cd "$(dirname "$0")/.."
ldflags=$1 prefix=$2
shift 2

# All are built before any is copied, so that a failure leaves the installed version whole.
others=
for arch; do
	[ "linux/$arch" != "$(go env GOOS)/$(go env GOARCH)" ] || continue
	echo "install: building the gateway's binary for linux/$arch" >&2
	GOOS=linux GOARCH=$arch go build -ldflags "$ldflags" -o "bin/boxbuild-linux-$arch" ./cmd/boxbuild
	others="$others boxbuild-linux-$arch"
done

put() {
	install -d "$prefix/$2"
	install -m 755 "bin/$1" "$prefix/$2/$1"
	echo "$prefix/$2/$1"
}
for name in $others; do
	put "$name" libexec/boxbuild
done
put boxbuild bin
