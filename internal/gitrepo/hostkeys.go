package gitrepo

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// A hostRefusal says why a host's key was not trusted.
type hostRefusal string

func (h hostRefusal) Error() string { return string(h) }

// verifyHost makes config accept only the host's known keys, or else the first
// that it shows.
func (g *gateway) verifyHost(config *ssh.ClientConfig) error {
	if err := os.MkdirAll(g.repo.home, 0o700); err != nil {
		return err
	}
	memory := filepath.Join(g.repo.home, "known_hosts")
	lines := strings.TrimSpace(plainText(g.repo.remote.KnownHosts))
	given := lines != ""
	if !given {
		remembered, err := os.ReadFile(memory)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		lines = string(remembered)
	}
	check, err := g.readKnownHosts(lines)
	if err != nil {
		return err
	}
	config.HostKeyAlgorithms = knownAlgorithms(check, g.target.hostPort())
	config.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		err := check(host, remote, key)
		mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
		switch shown := ssh.FingerprintSHA256(key); {
		case err == nil:
			return nil
		case given:
			return hostRefusal(fmt.Sprintf("the host's key, %s, is not among the connection's known hosts for %s", shown, knownhosts.Normalize(host)))
		case !ok || len(mismatch.Want) > 0:
			return hostRefusal(fmt.Sprintf("the host's key has changed to %s; if that is right, add it to the connection's known hosts", shown))
		}
		return appendLine(memory, knownhosts.Line([]string{host}, key))
	}
	return nil
}

// readKnownHosts goes by way of a file, as the library reads nothing else.
func (g *gateway) readKnownHosts(lines string) (ssh.HostKeyCallback, error) {
	file, err := os.CreateTemp(g.repo.home, "hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(lines)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	check, err := knownhosts.New(file.Name())
	if err != nil {
		_, where, _ := strings.Cut(err.Error(), file.Name()+":")
		return nil, unreadable(g.target, "the known hosts are not as ssh-keyscan prints them, at line %s", oneLine(where))
	}
	return check, nil
}

// knownAlgorithms lists the types of a host's known keys. A host has several
// keys, and unless it is asked for one of these it may show another.
func knownAlgorithms(check ssh.HostKeyCallback, host string) []string {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	mismatch, ok := errors.AsType[*knownhosts.KeyError](check(host, &net.TCPAddr{}, nobody))
	if !ok {
		return nil
	}
	var algorithms []string
	for _, known := range mismatch.Want {
		if known.Key.Type() == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		algorithms = append(algorithms, known.Key.Type())
	}
	return algorithms
}

func appendLine(name, line string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
