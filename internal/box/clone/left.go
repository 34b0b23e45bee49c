package clone

import _ "embed"

// leftScript defines the shell function leftovers for the script that follows it.
//
//go:embed inbox/left.sh
var leftScript string
