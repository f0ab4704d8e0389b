package gitrepo

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/outbound"
)

// A gateway stands for one remote, on loopback, for the length of one command.
type gateway struct {
	repo *Repo
	// own is the address that the credentials belong to, and target the one called.
	own, target address
	// secret keeps out other processes on the host, such as the built-in agent's runs.
	secret string
	// fail ends the command, with a better reason than Git could give.
	fail     context.CancelCauseFunc
	received atomic.Int64
}

// call runs a command for which the remote "origin" is target.
func (r *Repo) call(ctx context.Context, target address, c command) (string, error) {
	own, err := parseAddress(r.remote.URL)
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("listening for Git: %w", err)
	}
	ctx, fail := context.WithCancelCause(ctx)
	g := &gateway{repo: r, own: own, target: target, secret: rand.Text(), fail: fail}

	serve, origin := g.serveHTTP, "http://"+listener.Addr().String()+"/"
	if target.scheme == "ssh" {
		// Git speaks this protocol itself, so the URL is no helper's argument.
		serve, origin = g.serveSSH, "git://"+listener.Addr().String()+"/"+g.secret
	}
	c.settings = []setting{{"remote.origin.url", origin}, {"http.extraHeader", secretHeader + ": " + g.secret}}
	served := make(chan struct{})
	go func() {
		defer close(served)
		serve(ctx, listener)
	}()
	output, err := r.run(ctx, c)
	fail(nil)
	listener.Close()
	<-served

	if f, ok := errors.AsType[*failure](err); ok {
		// The relay passes on no status but success, so this is an answer that broke off.
		if strings.Contains(f.complaint, "RPC failed") && !strings.Contains(f.complaint, "not our ref") {
			return "", g.unreachable(io.ErrUnexpectedEOF)
		}
		f.complaint = g.redact(strings.ReplaceAll(f.complaint, origin, target.String()+"/"))
	}
	return output, err
}

func (g *gateway) admits(secret string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(g.secret)) == 1
}

// redact removes secrets from what a remote said, in case it repeats them.
func (g *gateway) redact(text string) string {
	for _, secret := range []string{g.secret, g.repo.remote.Password, g.basicCredentials()} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// Write counts what the remote sends against the limit.
func (g *gateway) Write(p []byte) (int, error) {
	if limit := g.repo.store.limits.Fetch; g.received.Add(int64(len(p))) > int64(limit) {
		g.fail(limit.Exceeded("the download from " + g.target.String()))
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

// unreadable is the error for a remote that could not be read.
func unreadable(target address, format string, args ...any) error {
	return errs.New(errs.Invalid, "cannot read the repository %s: %s", target, fmt.Sprintf(format, args...))
}

// ErrDenied matches the error of a remote that refused the credentials.
var ErrDenied = errors.New("the credentials were refused")

type denial struct{ error }

func (d denial) Unwrap() []error { return []error{d.error, ErrDenied} }

func (g *gateway) unreachable(err error) error {
	return unreadable(g.target, "%s", outbound.Explain(err))
}
