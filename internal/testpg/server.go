package testpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headland-iac/headland/internal/testport"
)

const startTimeout = 2 * time.Minute

// guardian runs PostgreSQL until its own standard input closes, then removes
// the scratch directory. The kernel closes that pipe however the test process
// ends, so this holds after a panic, a time-out or SIGKILL too. A line ends
// PostgreSQL as well, and if the file "again" exists, the next line restarts it.
const guardian = `
bin=$1 dir=$2 port=$3
trap '' PIPE
trap 'cd / && rm -rf "$dir"' EXIT
"$bin/initdb" -D "$dir/data" -U postgres -A trust -E UTF8 --locale=C --no-sync || exit
exec 3<&0
while :; do
	"$bin/postgres" -D "$dir/data" -h 127.0.0.1 -p "$port" -k '' -c max_connections=400 \
		-c fsync=off -c full_page_writes=off -c log_min_messages=fatal &
	postgres=$!
	{ read -r _ <&3; kill -QUIT $postgres; } >/dev/null 2>&1 &
	wait $postgres
	rm "$dir/again" 2>/dev/null && read -r _ <&3 || exit
done
`

type server struct {
	port     int
	dir      string
	lifeline io.WriteCloser
	exited   chan struct{}
	output   bytes.Buffer // to be read only after exited is closed
}

func start() (*server, error) {
	port, err := testport.Free()
	if err != nil {
		return nil, err
	}
	site, err := prepareSite()
	if err != nil {
		return nil, err
	}
	s := &server{port: port, dir: site.dir, exited: make(chan struct{})}
	if err := s.launch(site); err != nil {
		return nil, errors.Join(err, os.RemoveAll(site.dir))
	}
	if err := s.awaitReady(); err != nil {
		s.stop()
		return nil, fmt.Errorf("%w\n%s", err, &s.output)
	}
	return s, nil
}

func (s *server) launch(site site) (err error) {
	cmd := exec.Command("/bin/sh", "-c", guardian, "testpg", filepath.Join(site.prefix, "bin"), site.dir, strconv.Itoa(s.port))
	cmd.Dir = site.dir
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=GMT"}
	cmd.Stdout, cmd.Stderr = &s.output, &s.output
	// In a group of its own, the guardian survives the Ctrl-C that ends the tests.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: site.user}
	if s.lifeline, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // the output says more than the exit status
		close(s.exited)
	}()
	return nil
}

func (s *server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	retry := time.NewTicker(25 * time.Millisecond)
	defer retry.Stop()
	for {
		err := s.exec(ctx, "SELECT 1")
		if err == nil {
			return nil
		}
		select {
		case <-retry.C:
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return fmt.Errorf("no answer in %s: %w", startTimeout, err)
		}
	}
}

func (s *server) stop() {
	_ = s.lifeline.Close() // already closed if the guardian has gone
	<-s.exited
}

func (s *server) url(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.port, database)
}

func (s *server) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
