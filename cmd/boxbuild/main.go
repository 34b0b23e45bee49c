// Command boxbuild builds, runs and verifies a pinned container for a coding agent.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"boxbuild/internal/cli"
)

func main() {
	// While the heap is small the collector runs every few milliseconds, and
	// holds up the start of each box. So the first collection waits for 32 MB.
	runtime.AddCleanup(new([64]byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(800))

	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
