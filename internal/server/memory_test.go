package server

import "testing"

func TestMemoryIsTrimmedOnceAfterEachSpellOfWork(t *testing.T) {
	var trim trimmer
	var allocated uint64
	for i, look := range []struct {
		more uint64
		due  bool
	}{{8 << 20, false}, {8 << 20, false}, {100, true}, {100, false}, {quietBytes, false}, {0, true}} {
		if allocated += look.more; trim.due(allocated) != look.due {
			t.Errorf("look %d: due is not %t", i, look.due)
		}
	}
}
