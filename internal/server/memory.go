package server

import (
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"time"
)

const (
	trimEvery = 2 * time.Second
	// A server that allocates less than quietBytes between two looks is idle; its upkeep stays well below that.
	quietBytes = 256 << 10
)

// trimmer gives free memory back to the system when the server falls idle. The
// runtime would keep enough for the heap to double, and takes minutes to shed the rest.
type trimmer struct {
	allocated uint64
	// busy means that there has been work since the last trim.
	busy bool
}

func (t *trimmer) look() {
	sample := []runtimemetrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	runtimemetrics.Read(sample)
	if t.due(sample[0].Value.Uint64()) {
		debug.FreeOSMemory()
	}
}

// due takes the bytes allocated so far, and is true at the first quiet look after a busy one.
func (t *trimmer) due(allocated uint64) bool {
	wasBusy := t.busy
	t.busy, t.allocated = allocated-t.allocated >= quietBytes, allocated
	return wasBusy && !t.busy
}
