package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readAccess landlock.AccessFSSet = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir

	// fileAccess is all that the kernel accepts in a rule for a non-directory.
	fileAccess landlock.AccessFSSet = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile |
		ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

// ABI returns the kernel's Landlock version, or 0 if it has none.
func ABI() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// confine must run on the thread that will call exec.
func confine(p Policy) error {
	// The death signal was set for the main thread, and exec keeps only this one.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return fmt.Errorf("setting the parent-death signal: %w", err)
	}
	abi := ABI()
	if abi == 0 {
		return nil
	}
	// Paths come first, because opening them may take a capability.
	if err := restrict(p, abi); err != nil {
		return err
	}
	return dropCapabilities()
}

func restrict(p Policy, abi int) error {
	all := landlock.V9.HandledAccessFS
	if abi == 1 {
		// Asked for this right under ABI 1, best effort would restrict nothing.
		all &^= ll.AccessFSRefer
	}
	read, write := p.grants()
	var rules []landlock.Rule
	allow := func(access landlock.AccessFSSet, path string) {
		info, err := os.Stat(path)
		if err != nil {
			return
		}
		if !info.IsDir() {
			access &= fileAccess
		}
		rules = append(rules, landlock.PathAccess(access, path).IgnoreIfMissing())
	}
	for _, path := range read {
		allow(readAccess, path)
	}
	for _, path := range write {
		allow(all, path)
	}
	// Opening /dev/stdout opens anew the file behind it. Only a file with a
	// name can have a rule; a pipe needs none.
	for _, link := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		if path, err := filepath.EvalSymlinks(link); err == nil {
			allow(ll.AccessFSWriteFile|ll.AccessFSTruncate, path)
		}
	}
	return landlock.Config{HandledAccessFS: all, Scoped: landlock.V9.Scoped}.BestEffort().Restrict(rules...)
}

// dropCapabilities leaves root an ordinary owner of its files. With them it
// could read other processes' environments in spite of Landlock.
func dropCapabilities() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		// EINVAL follows the last capability. EPERM means that the bounding set is
		// not ours to change, and no_new_privs keeps it out of reach all the same.
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		}
		if err != nil {
			return fmt.Errorf("dropping capability %d: %w", capability, err)
		}
	}
	// Emptying the permitted set also empties the ambient one.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return nil
}
