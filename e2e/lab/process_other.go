//go:build !linux

package lab

import "syscall"

// dieWithParent asks for nothing: only Linux ties a child's life to its parent's.
func dieWithParent() *syscall.SysProcAttr { return new(syscall.SysProcAttr) }
