#!/bin/sh
# `make cross`: cross.sh OS/ARCH... Compiles the code and its tests for each platform.
set -eu
cd "$(dirname "$0")/.."

failed=
for platform; do
	echo "cross: $platform" >&2
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go vet ./... || failed="$failed $platform"
done

if [ -n "$failed" ]; then
	echo "cross: failed:$failed" >&2
	exit 1
fi
