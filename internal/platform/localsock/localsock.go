// Package localsock uses Unix sockets whose paths are of any length.
package localsock

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxPath is below the size of a socket address on every system.
const maxPath = 100

// Listen listens at an absolute path, in place of any socket left there.
func Listen(path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return shortened(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
}

// Dial connects to the socket at an absolute path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return shortened(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
}

// shortened reaches a long path through a link that lasts only for the call.
func shortened[T any](path string, use func(string) (T, error)) (none T, err error) {
	if len(path) <= maxPath {
		return use(path)
	}
	dir, err := os.MkdirTemp("/tmp", "headland-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(dir)
	link := filepath.Join(dir, "d")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
