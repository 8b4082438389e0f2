// Package gcpace tells the garbage collector how much garbage to allow.
//
// By default Go allows as much garbage as there is live memory, because marking more memory takes longer.
// Most of this service's memory is pages and rows, which hold no pointers and cost nothing to mark. The
// default would therefore double a busy instance's heap for no gain, and collect an idle one's small heap too often.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbage is what may always gather between two collections.
	leastGarbage = 16 << 20
	// smallestHeap is the size that the runtime takes any smaller heap to have.
	smallestHeap = 4 << 20
)

// Start adjusts the collector after each collection from now on, unless GOGC is set. GOMEMLIMIT applies either way.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

func adjust(struct{}) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(percent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	// The next collection finds this object unreachable. It is a pointer because tiny objects without pointers share a block.
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

// percent returns the GOGC that allows as much garbage as a collection has to scan.
func percent(liveBytes, scannedBytes uint64) int {
	return int(max(1, 100*max(leastGarbage, scannedBytes)/max(smallestHeap, liveBytes)))
}
