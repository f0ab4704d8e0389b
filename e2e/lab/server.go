package lab

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/headland-iac/headland/internal/testpg"
	"github.com/headland-iac/headland/internal/testport"
)

// ServerConfig says how a server differs from the usual one.
type ServerConfig struct {
	Args     []string // after `headland server`
	Env      []string
	Postgres bool // instead of SQLite
	// Binary is another build than the one under test.
	Binary string
	// Wrapper is a command line, such as unshare's, to which the server's is added.
	Wrapper []string

	// GenerateToken leaves the administrator's token to the server, and takes
	// it from the welcome text.
	GenerateToken bool

	// Scheme is "https" or "http". The default is https, except on macOS, where
	// the engines trust only the keychain and a test must not alter that.
	Scheme string
}

// A Server is a `headland server` process with its built-in agent.
type Server struct {
	t testing.TB
	*instance
}

// An instance is the part of a [Server] that several tests can share.
type instance struct {
	URL     string
	Host    string // with the port
	Token   string // the administrator's
	DataDir string

	exchange string // runs may write here, and so may tests
	command  Command
	child    *child
	http     *http.Client
}

// StartServer starts a server for this test alone.
func StartServer(t testing.TB, config ServerConfig) *Server {
	t.Helper()
	s := newServer(t, config)
	t.Cleanup(func() {
		if err := s.shutDown(); err != nil {
			t.Error(err)
		}
	})
	s.Start()
	s.showLogOnFailure()
	return s
}

var shared struct {
	sync.Mutex
	*instance
}

// SharedServer returns the suite's common server, on SQLite. A test must keep
// to its own organizations there, and must not stop it.
func SharedServer(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.instance == nil {
		// Tests that hold a run at a gate must not starve the others.
		s := newServer(t, ServerConfig{Args: []string{"--slots", "32"}})
		s.Start()
		shared.instance = s.instance
	}
	s := &Server{t: t, instance: shared.instance}
	s.showLogOnFailure()
	return s
}

func stopShared() error {
	if shared.instance == nil {
		return nil
	}
	return shared.shutDown()
}

func newServer(t testing.TB, config ServerConfig) *Server {
	t.Helper()
	home := TempDir(t)
	port, err := testport.Free()
	Check(t, err)
	in := &instance{Host: fmt.Sprint("127.0.0.1:", port), DataDir: filepath.Join(home, "data"), exchange: TempDir(t)}
	args := []string{"server", "--data-dir", in.DataDir, "--allow-path", in.exchange}
	env := append(Environment(t, home, ""), "HEADLAND_OFFLINE=true")
	if config.Postgres {
		args = append(args, "--database-url", testpg.URL(t))
	}
	if config.Scheme == "http" || config.Scheme == "" && runtime.GOOS == "darwin" {
		args = append(args, "--plain-http")
	}
	if !config.GenerateToken {
		in.Token = rand.Text()
		env = append(env, "HEADLAND_ADMIN_TOKEN="+in.Token)
	}
	line := slices.Concat(config.Wrapper, []string{cmp.Or(config.Binary, Binary())}, args, config.Args)
	in.command = Command{Path: line[0], Dir: home, Args: line[1:], Env: append(env, config.Env...)}
	checkUpstreams(t, in.command.Env)
	return &Server{t: t, instance: in}
}

// checkUpstreams keeps a server that is not offline from the real registries and release sites.
func checkUpstreams(t testing.TB, env []string) {
	t.Helper()
	if !slices.Contains(env, "HEADLAND_OFFLINE=false") {
		return
	}
	for _, name := range []string{"MIRROR_UPSTREAM", "TOFU_INDEX", "TOFU_RELEASES", "TERRAFORM_RELEASES"} {
		if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "HEADLAND_"+name+"=") }) {
			t.Fatalf("a server that is not offline needs HEADLAND_%s: take its settings from package origin", name)
		}
	}
}

var (
	listening    = regexp.MustCompile(`listening.*\burl"?[=:]"?(https?://([^"/\s]+))["/\s]`) // in either log format
	printedToken = regexp.MustCompile(`token"?\s*[=:]\s*"([^"]+)"`)
)

// Start starts a server that was stopped or killed, with the same data and at
// the same address, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	s.launch()
	Check(s.t, s.child.await("its address", listening.MatchString))
	address := listening.FindStringSubmatch(s.child.output())
	s.URL, s.Host = address[1], address[2]
	if s.Token == "" {
		Check(s.t, s.child.await("a token", printedToken.MatchString))
		s.Token = printedToken.FindStringSubmatch(s.child.output())[1]
	}

	roots := x509.NewCertPool()
	if !s.plain() && !roots.AppendCertsFromPEM([]byte(ReadFile(s.t, s.CAFile()))) {
		s.t.Fatalf("%s holds no certificate", s.CAFile())
	}
	s.http = &http.Client{
		Timeout:   patience,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 32},
	}
}

func (s *Server) launch() {
	s.t.Helper()
	command := s.Command()
	command.Args = append(command.Args, "--listen", s.Host)
	started, err := spawn(command)
	Check(s.t, err)
	s.child = started
}

// Command returns a copy of the server's command line, less its --listen flag.
func (s *Server) Command() Command {
	c := s.command
	c.Args, c.Env = slices.Clone(c.Args), slices.Clone(c.Env)
	return c
}

// Stop sends SIGTERM, waits for the server to end and returns what it printed
// since it was last started.
func (s *Server) Stop() Result {
	s.t.Helper()
	Check(s.t, s.terminate())
	return s.child.result(s.t)
}

// Restart stops the server, and starts it with more arguments.
func (s *Server) Restart(args ...string) {
	s.t.Helper()
	s.Stop()
	s.StartWith(args...)
}

// StartWith is Start with more arguments.
func (s *Server) StartWith(args ...string) {
	s.t.Helper()
	s.command.Args = append(s.command.Args, args...)
	s.Start()
}

// Kill ends the server with SIGKILL. Its jobs go on, until the test ends at most.
func (s *Server) Kill() {
	s.Family()
	s.child.kill()
}

// Wait waits for a server that ends by itself, and returns what it printed.
func (s *Server) Wait() Result {
	s.t.Helper()
	Check(s.t, s.child.wait())
	return s.child.result(s.t)
}

// Output returns what the server has printed since it was last started.
func (s *Server) Output() Text { return NewText(s.t, "the server's output", s.child.output()) }

// CAFile returns the path of the certificate that clients must trust.
func (s *Server) CAFile() string { return filepath.Join(s.DataDir, "tls", "ca.pem") }

// ExchangeDir returns a new directory that both the test and runs can write.
func (s *Server) ExchangeDir() string {
	s.t.Helper()
	dir, err := os.MkdirTemp(s.exchange, "")
	Check(s.t, err)
	return dir
}

func (s *Server) showLogOnFailure() {
	s.t.Cleanup(func() {
		if s.t.Failed() {
			log := s.child.read("stderr")
			s.t.Logf("end of %s/stderr:\n%s", s.child.dir, cmp.Or(log[max(0, len(log)-2000):], "(empty)"))
		}
	})
}

func (in *instance) plain() bool { return in.URL == "http://"+in.Host }

func (in *instance) terminate() error {
	if err := in.child.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping the server: %w\n%s", err, excerpt(in.child.output()))
	}
	return in.child.wait()
}

// shutDown stops the server if it is running, and reports an unclean end.
func (in *instance) shutDown() error {
	if in.child == nil || !in.child.running() {
		return nil
	}
	if err := in.terminate(); err != nil {
		return err
	}
	if state := in.child.cmd.ProcessState; !state.Success() {
		return fmt.Errorf("after SIGTERM, the server ended with %s:\n%s", state, excerpt(in.child.output()))
	}
	return nil
}
