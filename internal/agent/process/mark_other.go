//go:build !linux

package process

// Mark does nothing where there is no /proc in which to look for a mark.
func Mark(string) error { return nil }

func withMark(string) []int { return nil }
