package localsock

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSocketWorksAtALongPathAndOverAStaleOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "s")
	for range 2 {
		listener, err := Listen(path)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		conn, err := Dial(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := listener.Accept(); err != nil {
			t.Fatal(err)
		}
	}
}
