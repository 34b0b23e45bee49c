// Command boxbuild builds, runs and verifies a pinned container for a coding agent.
package main

import (
	"os"

	"boxbuild/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
