// Package sshtest serves this machine's Git repositories over SSH, on loopback.
package sshtest

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os/exec"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/headland-iac/headland/internal/must"
)

// NewKey returns a private key, in PEM and ready to sign.
func NewKey(t testing.TB) (string, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(nil)
	must.Succeed(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must.Succeed(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must.Succeed(t, err)
	return string(pem.EncodeToMemory(block)), signer
}

// A Host runs git-shell for one user's key.
type Host struct {
	Address string
	key     atomic.Pointer[ssh.Signer]
}

// Start serves until the test ends.
func Start(t testing.TB, user ssh.PublicKey) *Host {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { listener.Close() })
	h := &Host{Address: listener.Addr().String()}
	h.ChangeKey(t)
	// A client would choose this type of key, unless it knows the other.
	second, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Succeed(t, err)
	preferred, err := ssh.NewSignerFromKey(second)
	must.Succeed(t, err)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
				if ssh.FingerprintSHA256(key) != ssh.FingerprintSHA256(user) {
					return nil, errors.New("unknown key")
				}
				return nil, nil
			}}
			config.AddHostKey(preferred)
			config.AddHostKey(*h.key.Load())
			go serveGitShell(conn, config)
		}
	}()
	return h
}

// KnownHosts returns the line for the host's present key.
func (h *Host) KnownHosts() string {
	return knownhosts.Line([]string{h.Address}, (*h.key.Load()).PublicKey())
}

// ChangeKey replaces the key that KnownHosts names.
func (h *Host) ChangeKey(t testing.TB) {
	_, key := NewKey(t)
	h.key.Store(&key)
}

func serveGitShell(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			var asked struct{ Command string }
			run := request.Type == "exec" && ssh.Unmarshal(request.Payload, &asked) == nil
			if _ = request.Reply(run, nil); !run {
				continue
			}
			cmd := exec.Command("git", "shell", "-c", asked.Command)
			cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
			in, err := cmd.StdinPipe()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(in, channel); in.Close() }()
			_ = cmd.Run()
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
			channel.Close()
		}
	}
}
