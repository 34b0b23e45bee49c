# shellcheck shell=bash
# Usage: COMMAND
works command -v -- "$1"
