#!/usr/bin/env bash
# Runs the harness's tests. They need bash and python3, and write only to TMPDIR.
set -euo pipefail
exec python3 -B "$(dirname "${BASH_SOURCE[0]}")/test_harness.py" "$@"
