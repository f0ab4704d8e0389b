package process

import "golang.org/x/sys/unix"

// Adopt makes this process the parent of its descendants' orphans.
func Adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
