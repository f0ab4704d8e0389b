package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

const isolatedMark = "LAB_ISOLATED"

// IsolatedMain is Main for a suite that runs as a whole in a network with nothing but loopback.
func IsolatedMain(m *testing.M) int {
	if os.Getenv(isolatedMark) != "" {
		if err := raiseLoopback(); err != nil {
			fmt.Fprintln(os.Stderr, "lab:", err)
			return 1
		}
		return Main(m)
	}
	// Inside, no module could be downloaded.
	if out, err := exec.Command("go", "list", "-deps", "github.com/headland-iac/headland/cmd/...").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "lab: %v\n%s", err, out)
		return 1
	}
	inside := exec.Command(os.Args[0], os.Args[1:]...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), isolatedMark+"=1"), os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	err := inside.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		fmt.Fprintln(os.Stderr, "lab: this suite makes a network namespace, and must run as root (with CAP_SYS_ADMIN) for that:", err)
	}
	if err != nil {
		return 1
	}
	return 0
}

// SuiteNetwork returns the network of IsolatedMain.
func SuiteNetwork(t testing.TB) *Network {
	t.Helper()
	if os.Getenv(isolatedMark) == "" {
		t.Fatal("the suite's TestMain must call lab.IsolatedMain")
	}
	namespace, err := os.Open(threadNetwork)
	Check(t, err)
	t.Cleanup(func() { namespace.Close() })
	return &Network{t: t, namespace: namespace}
}

// ForSuite returns t for starting what lasts until the suite ends. It is good only while t runs.
func ForSuite(t testing.TB) testing.TB { return lasting{t} }

type lasting struct{ testing.TB }

func (lasting) Context() context.Context { return context.Background() }

func (lasting) Cleanup(undo func()) { suite.cleanups = slices.Insert(suite.cleanups, 0, undo) }
