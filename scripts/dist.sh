#!/bin/sh
# `make dist`: dist.sh LDFLAGS OS/ARCH...
set -eu
cd "$(dirname "$0")/.."
ldflags=$1
shift

rm -rf dist
for platform; do
	os=${platform%/*} arch=${platform#*/}
	echo "dist/boxbuild-$os-$arch"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -ldflags "$ldflags" -o "dist/boxbuild-$os-$arch" ./cmd/boxbuild
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum boxbuild-* >SHA256SUMS
else
	shasum -a 256 boxbuild-* >SHA256SUMS
fi
echo dist/SHA256SUMS
