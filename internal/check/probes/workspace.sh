# shellcheck shell=bash
# Usage: FILE CONTENT NEIGHBOUR
# NEIGHBOUR is the name of a file that lies beside the workspace on the host.
printf %s "$2" >"/workspace/$1" || fail "cannot write to /workspace"
seen=$(find / \( -path /proc -o -path /sys \) -prune -o -name "$3" -print 2>/dev/null)
[[ -z $seen ]] || fail "the folder above the workspace is visible: $seen"
