// Package server wires storage, control, transports and the built-in agent into
// one process.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/agent"
	"github.com/headland-iac/headland/internal/agent/process"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/localsock"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// shutdownGrace is how long requests under way may take once the server stops.
const shutdownGrace = 10 * time.Second

// Server is one server process.
type Server struct {
	Config
	// Agent holds the built-in agent's settings, but for those that the server
	// knows best: its directory, address, token and slots.
	Agent agent.Config
	Log   *slog.Logger
	// Welcome receives what a person needs to start using the server.
	Welcome io.Writer
}

// Run serves until stopping ends. Jobs under way go on without the server and
// report when it is back, unless they would die with its container: then it
// waits for them, for as long as ctx lasts.
func (s *Server) Run(ctx, stopping context.Context) error {
	if err := s.check(); err != nil {
		return err
	}
	agentDir, lock, err := s.claimDirectory()
	if err != nil {
		return err
	}
	defer lock.Close()
	public, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer public.Close()
	bound, _ := public.Addr().(*net.TCPAddr)
	site := s.site(bound)
	socket := filepath.Join(agentDir, "server.sock")
	private, err := localsock.Listen(socket)
	if err != nil {
		return fmt.Errorf("listening for the built-in agent: %w", err)
	}
	defer private.Close()
	certificate, err := s.newCertificate(site)
	if err != nil {
		return err
	}
	database, err := s.openDatabase(stopping)
	if err != nil {
		return err
	}
	defer database.Close()
	services, err := s.newServices(stopping, database, site)
	if err != nil {
		return err
	}
	builtIn, err := s.newAgent(site, agentDir, socket, services.Fleet.BuiltInToken())
	if err != nil {
		return err
	}
	s.noteURL(site)
	// Last of all that can fail, since a generated token is shown only now.
	var link *signin.Link
	token, err := services.Identity.EnsureAdministrator(stopping, s.AdminToken, func(tx *db.Tx, first *identity.User) (err error) {
		link, err = signin.NewLink(stopping, tx, access.System(), first, signin.Printed)
		return err
	})
	if err != nil {
		return err
	}
	s.welcome(site, token, link)
	s.warn(ctx)
	// It comes after all the same, since a new organization needs the administrator as its owner.
	if err := s.ensurePool(stopping, services.Services, s.slots(site) == 0); err != nil {
		return fmt.Errorf("--agent-pool: %w", err)
	}

	group, ctx := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	handler := edge.BehindProxies(s.TrustedProxy, services.handler(s.Log, certificate))
	group.Go(func() error { return s.serve(serving, private, handler, nil) })
	group.Go(func() error { return s.serve(serving, public, handler, certificate) })
	group.Go(func() error { services.keepUp(serving, s.Log, certificate); return nil })
	group.Go(func() error {
		defer stopServing()
		return s.runAgent(ctx, stopping, builtIn, func() { s.Log.InfoContext(ctx, "listening", "url", site.url.String(), "address", bound.String()) })
	})
	err = group.Wait()
	s.Log.InfoContext(ctx, "stopped")
	return err
}

func (s *Server) newAgent(site site, dir, socket, token string) (*agent.Agent, error) {
	config := s.Agent
	config.AgentName, config.Home, config.Token, config.Slots = "built-in", supervisor.Home(dir), token, s.slots(site)
	config.Server = uplink.Address{URL: "http://localhost", Socket: socket}
	blobs, err := s.blobs()
	if err != nil {
		return nil, err
	}
	for _, path := range []string{s.DataDir, s.masterKey(), s.TLSKey, blobs.Dir} {
		if path != "" {
			config.Paths.Hide = append(config.Paths.Hide, path)
		}
	}
	return agent.New(config)
}

// runAgent returns when the server should stop serving.
func (s *Server) runAgent(ctx, stopping context.Context, builtIn *agent.Agent, ready func()) error {
	if !process.UnderInit() {
		var abandon context.CancelFunc
		ctx, abandon = context.WithCancel(ctx)
		defer abandon()
		defer context.AfterFunc(stopping, abandon)()
	}
	return builtIn.Run(ctx, stopping, ready)
}

// serve answers on a listener until ctx ends, over TLS if there is a certificate.
func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.Handler, certificate *certificate) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return events.WithRelease(context.WithoutCancel(ctx), ctx.Done()) },
	}
	ended := make(chan error, 1)
	go func() {
		if certificate == nil {
			ended <- server.Serve(listener)
			return
		}
		server.TLSConfig = &tls.Config{GetCertificate: certificate.get, MinVersion: tls.VersionTLS12}
		ended <- server.ServeTLS(listener, "", "")
	}()
	select {
	case err := <-ended:
		return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return nil
}
