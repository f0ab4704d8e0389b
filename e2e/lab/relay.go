package lab

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
)

// Serve hands each connection to handle, and then closes it, until the test ends.
func Serve(t testing.TB, listener net.Listener, handle func(*net.TCPConn)) {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
}

// Listen returns a listener on a free port of loopback.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	return listener
}

// relay joins a connection to the server, until either side closes.
func (s *Server) relay(client *net.TCPConn) {
	server, err := net.Dial("tcp", s.Host)
	if err != nil {
		return
	}
	var both sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		both.Go(func() {
			defer ends[0].Close()
			_, _ = io.Copy(ends[0], ends[1]) // either way, the connection is over
		})
	}
	both.Wait()
}

// NewTunnel returns the URL of a proxy for HTTPS_PROXY. It takes CONNECT for
// authority alone, and leads to this server alone.
func (s *Server) NewTunnel(authority string) string {
	s.t.Helper()
	listener := Listen(s.t)
	Serve(s.t, listener, func(client *net.TCPConn) {
		// A client sends nothing more until it is answered, so the buffer loses nothing.
		r, err := http.ReadRequest(bufio.NewReader(client))
		if err != nil || r.Method != http.MethodConnect || r.Host != authority {
			return
		}
		if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
			s.relay(client)
		}
	})
	return "http://" + listener.Addr().String()
}
