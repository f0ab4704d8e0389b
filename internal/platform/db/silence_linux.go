package db

import (
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitSilence covers data that is never acknowledged, during which no probes are sent.
func limitSilence(network, _ string, conn syscall.RawConn) error {
	if !strings.HasPrefix(network, "tcp") {
		return nil
	}
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceLimit.Milliseconds())) // some sandboxes lack it
	})
}
