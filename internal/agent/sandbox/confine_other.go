//go:build !linux

package sandbox

import "syscall"

// ABI returns 0, as only Linux has Landlock.
func ABI() int { return 0 }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func confine(Policy) error { return nil }
