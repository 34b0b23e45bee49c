package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/docker/go-units"
)

// spareMemory is for the commands that hold the lists of a workspace's files, or an archive's. Go would let the heap grow
// to twice their size, though they have few pointers and so cost a collection next to nothing.
var spareMemory = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
})

// paceCollector runs again after each collection.
func paceCollector(struct{}) {
	// Go takes a smaller heap to be of leastHeap.
	const headroom, leastHeap, leastPercent = 12 * units.MiB, 4 * units.MiB, 15
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*headroom/max(live[0].Value.Uint64(), leastHeap))))
	runtime.AddCleanup(new(*byte), paceCollector, struct{}{})
}
