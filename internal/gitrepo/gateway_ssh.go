package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// serveSSH takes connections in the protocol of git://, which after its first
// line is what git-upload-pack speaks over SSH.
func (g *gateway) serveSSH(ctx context.Context, listener net.Listener) {
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		connections.Go(func() {
			defer local.Close()
			defer context.AfterFunc(ctx, func() { local.Close() })()
			if !g.admits(readSecret(local)) {
				return
			}
			if err := g.uploadPack(ctx, local); err != nil {
				g.fail(err)
			}
		})
	}
}

// readSecret returns the path that a git:// request asks for.
func readSecret(r io.Reader) string {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return ""
	}
	length, _ := strconv.ParseUint(string(prefix[:]), 16, 16)
	line, _ := io.ReadAll(io.LimitReader(r, int64(length)-int64(len(prefix))))
	request, _, _ := strings.Cut(string(line), "\x00")
	return strings.TrimPrefix(request, "git-upload-pack /")
}

func (g *gateway) uploadPack(ctx context.Context, local net.Conn) error {
	config, err := g.sshConfig()
	if err != nil {
		return err
	}
	conn, err := g.repo.store.network.Dial(ctx, "tcp", g.target.hostPort())
	if err != nil {
		return g.unreachable(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	silence := time.AfterFunc(patience, func() { g.fail(g.unreachable(context.DeadlineExceeded)) })
	session, err := g.openSession(conn, config)
	silence.Stop()
	if err != nil {
		return err
	}
	complaint := &capped{limit: maxComplaint}
	session.Stdin, session.Stdout, session.Stderr = local, io.MultiWriter(g, local), complaint
	// Servers that refuse the variable speak the older protocol, which also works.
	_ = session.Setenv("GIT_PROTOCOL", "version=2")
	// Git's shells take only this quoting.
	quoted := "'" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(g.target.path) + "'"
	if err := session.Run("git-upload-pack " + quoted); err != nil && g.received.Load() == 0 {
		return unreadable(g.target, "it does not exist, or the connection's SSH key may not read it; the host said %q", oneLine(complaint.text.String()))
	}
	return nil // Git reports what went wrong later on
}

func (g *gateway) sshConfig() (*ssh.ClientConfig, error) {
	if g.repo.remote.SSHKey == "" {
		return nil, unreadable(g.target, "its URL is for SSH, and the connection has no SSH key")
	}
	if g.target.host != g.own.host {
		return nil, unreadable(g.target, "its URL is for SSH, and the connection's key is used only for %s", g.own.host)
	}
	key, err := ssh.ParsePrivateKey([]byte(strings.TrimSpace(plainText(g.repo.remote.SSHKey)) + "\n"))
	if err != nil {
		return nil, unreadable(g.target, "the connection's SSH key is not a private key without a passphrase")
	}
	config := &ssh.ClientConfig{User: cmp.Or(g.target.user, "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}}
	return config, g.verifyHost(config)
}

func (g *gateway) openSession(conn net.Conn, config *ssh.ClientConfig) (*ssh.Session, error) {
	client, channels, requests, err := ssh.NewClientConn(conn, g.target.hostPort(), config)
	if err != nil {
		if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
			return nil, unreadable(g.target, "the host offers no acceptable algorithm for its %s; if that is its key, the known one is of another type", mismatch.What)
		}
		if strings.Contains(err.Error(), "unable to authenticate") {
			return nil, denial{unreadable(g.target, "it refused the connection's SSH key for the user %q", config.User)}
		}
		if refused, ok := errors.AsType[hostRefusal](err); ok {
			return nil, unreadable(g.target, "%s", refused)
		}
		return nil, g.unreachable(err)
	}
	session, err := ssh.NewClient(client, channels, requests).NewSession()
	if err != nil {
		return nil, g.unreachable(err)
	}
	return session, nil
}
