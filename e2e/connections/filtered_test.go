//go:build linux

package connections_test

import (
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAFilteredPortIsToldFromAClosedOne(t *testing.T) {
	t.Parallel()
	org := lab.SharedServer(t).NewOrg()
	port := silentPort(t)
	org.Server.Headland(nil).Fails("connection", "add", "lxd", org.Name+"/lab", fmt.Sprint("--address=127.0.0.1:", port)).
		Has("a firewall filters it", fmt.Sprintf("127.0.0.1 must open TCP port %d to built-in (127.0.0.1)", port))
}

// silentPort returns a port at which the kernel drops packets as a firewall would, because its queue is full.
func silentPort(t *testing.T) int {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	lab.Check(t, err)
	t.Cleanup(func() { syscall.Close(socket) })
	lab.Check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	lab.Check(t, syscall.Listen(socket, 0))
	address, err := syscall.Getsockname(socket)
	lab.Check(t, err)
	port := address.(*syscall.SockaddrInet4).Port
	filler, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	lab.Check(t, err)
	t.Cleanup(func() { filler.Close() })
	return port
}
