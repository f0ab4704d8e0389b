//go:build !linux

package process

// Adopt does nothing here, so a process that leaves its group outlives its job.
func Adopt() error { return nil }
