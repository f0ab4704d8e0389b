package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

const threadNetwork = "/proc/thread-self/ns/net"

// A Network is a private network: a namespace with nothing but loopback. No
// connection can be made into it, and none out of it but to the server of
// [Server.NewNetwork].
type Network struct {
	t         testing.TB
	namespace *os.File
}

// NewNetwork returns a network in which the server has its usual address.
func (s *Server) NewNetwork() *Network {
	s.t.Helper()
	n := NewNetwork(s.t)
	n.Do(func() {
		way, err := net.Listen("tcp", s.Host)
		Check(s.t, err)
		Serve(s.t, way, s.relay)
	})
	return n
}

// NewNetwork returns a network with no way out.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	n := &Network{t: t}
	err := elsewhere(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() {
		var err error
		n.namespace, err = os.Open(threadNetwork)
		Check(t, err)
		t.Cleanup(func() { n.namespace.Close() })
		Check(t, raiseLoopback())
	})
	if err != nil {
		t.Fatalf("this test makes a network namespace, and must run as root (with CAP_SYS_ADMIN) for that: %v", err)
	}
	return n
}

// StartServer starts a server in the network. The test's calls of its API reach it
// there, but commands and agents must be started by [Network.Do].
func (n *Network) StartServer(config ServerConfig) (s *Server) {
	n.t.Helper()
	n.Do(func() { s = StartServer(n.t, config) })
	s.http.Transport.(*http.Transport).DialContext = n.Dial
	return s
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// Do runs work in the network. The processes that it starts and the sockets
// that it opens stay there; the goroutines that it starts are outside.
func (n *Network) Do(work func()) {
	n.t.Helper()
	Check(n.t, elsewhere(n.enter, work))
}

// Dial connects from inside the network.
func (n *Network) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	if err := elsewhere(n.enter, func() { conn, err = new(net.Dialer).DialContext(ctx, network, address) }); err != nil {
		return nil, err
	}
	return conn, err
}

func (n *Network) enter() error { return unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET) }

// elsewhere runs work on a thread that enter has moved to another network. The
// thread is brought back and not ended, because its end would kill every child
// that it ever started, for any test.
func elsewhere(enter func() error, work func()) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNetwork)
	if err != nil {
		return err
	}
	defer home.Close()
	if err := enter(); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(fmt.Errorf("leaving a network namespace: %w", err))
		}
	}()
	work()
	return nil
}
