// Command boxbuild builds, runs and verifies a pinned container for the
// opencode coding agent.
package main

import (
	"os"
	"runtime/debug"
	"time"

	"boxbuild/internal/cli"
)

func main() {
	// While the heap is small the collector runs every few milliseconds, and
	// holds up the start of each box.
	percent := debug.SetGCPercent(-1)
	time.AfterFunc(60*time.Millisecond, func() { debug.SetGCPercent(percent) })

	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
