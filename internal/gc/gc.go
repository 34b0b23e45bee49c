// Package gc paces the garbage collector of the boxbuild command.
//
// Importing it makes the first collection wait for 32 MB. While the heap is small the collector
// runs every few milliseconds, and holds up the start of each box. main would be too late, since
// the other packages' variables fill the heap before it. This one imports next to nothing, and
// so is initialised before most of them.
package gc

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// restoreUsual runs after the first collection.
var restoreUsual = runtime.AddCleanup(new([64]byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(800))

// SpareMemory is for the commands that hold the lists of a workspace's files, or an archive's. Go would let the heap grow
// to twice their size, though they have few pointers and so cost a collection next to nothing.
var SpareMemory = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		restoreUsual.Stop()
		pace(struct{}{})
	}
})

// pace runs again after each collection.
func pace(struct{}) {
	// Go takes a smaller heap to be of leastHeap.
	const headroom, leastHeap, leastPercent = 12 << 20, 4 << 20, 15
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*headroom/max(live[0].Value.Uint64(), leastHeap))))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
