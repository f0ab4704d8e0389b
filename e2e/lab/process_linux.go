package lab

import "syscall"

// dieWithParent keeps a test run that panics or is killed from leaving servers behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
