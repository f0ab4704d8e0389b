// Package testport hands out loopback ports that stay free while nothing listens on them.
package testport

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// The range lies below the ports that the kernel hands out.
const first, count = 10_000, 22_000

var (
	start = rand.IntN(count)
	given atomic.Int32
)

// Free returns a port that this process has not been given before: for a server that
// cannot choose its own or that will be restarted, or for a connection that must be refused.
func Free() (port int, err error) {
	for range 100 {
		var listener net.Listener
		port = first + (start+int(given.Add(1)))%count
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}
