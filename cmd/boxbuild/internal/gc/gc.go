// Package gc makes the first collection wait for 32 MB. While the heap is small the collector
// runs every few milliseconds, and holds up the start of each box.
//
// main would be too late, since the other packages' variables fill the heap before it. This
// one imports next to nothing, and so is initialised before most of them.
package gc

import (
	"runtime"
	"runtime/debug"
)

func init() {
	runtime.AddCleanup(new([64]byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(800))
}
