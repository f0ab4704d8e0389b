package process

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mark puts a mark on this process and on all that will descend from it, for
// KillMarked to find those that have cleared their environment. The mark is a
// value of the limit on file locks, which Linux hands down and never enforces.
func Mark(entry string) error {
	return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: limitFor(entry), Max: limitFor(entry)})
}

// limitFor is too large to be anyone's setting, and never infinity.
func limitFor(entry string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(entry))
	return hash.Sum64()>>2 | 1<<62
}

func withMark(entry string) []int {
	mark := strconv.FormatUint(limitFor(entry), 10)
	return each("limits", func(limits []byte) bool { return slices.Contains(strings.Fields(string(limits)), mark) })
}
