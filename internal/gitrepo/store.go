// Package gitrepo reads Git repositories through bare caches, with the git
// binary.
//
// Git itself never calls a remote. It talks to a gateway on loopback that lasts
// for one command, and the gateway makes the call through [outbound]. So every
// connection passes the guard on addresses, and Git sees no credential.
//
// What is the user's to mend is an [errs.Error]. Everything is safe for
// concurrent use, also by processes that share the directory.
package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/platform/filelock"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

// ErrGone means that a commit is not in the cache or, from [Repo.Fetch], that
// the remote does not have it either.
var ErrGone = errors.New("the repository no longer has it")

// Limits bound the work for one repository. Zero means the default.
type Limits struct {
	Timeout  time.Duration // of one Git command; 10 minutes
	Fetch    size.Bytes    // received by one Git command; 2 GB
	Cache    size.Bytes    // on disk, past which the cache starts afresh; twice Fetch
	Unpacked size.Bytes    // content of one archive; 2 GB
	Files    int           // entries of one commit, with its submodules; 500,000
}

// Store holds the caches. Any of them may be deleted while it is not in use.
type Store struct {
	dir     string
	network *outbound.Network
	limits  Limits
	// gitFound is set once a Git that is new enough has been seen.
	gitFound atomic.Bool
}

// NewStore returns a store beneath dir, which is made when it is first needed.
func NewStore(dir string, network *outbound.Network, limits Limits) *Store {
	limits.Timeout = cmp.Or(limits.Timeout, 10*time.Minute)
	limits.Fetch = cmp.Or(limits.Fetch, 2*size.GB)
	limits.Cache = cmp.Or(limits.Cache, 2*limits.Fetch)
	limits.Unpacked = cmp.Or(limits.Unpacked, 2*size.GB)
	limits.Files = cmp.Or(limits.Files, 500_000)
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Store{dir: dir, network: network, limits: limits}
}

// Repo is a remote repository and its cache. Only Refs, Fetch and an Archive
// with submodules use the network.
type Repo struct {
	store  *Store
	remote Remote
	// home holds the cache, and the lock and host keys that outlast it.
	home string
}

const homeSuffix = ".repo"

// Open returns the repository whose cache is named id. It touches nothing.
func (s *Store) Open(id string, remote Remote) *Repo {
	return &Repo{store: s, remote: remote, home: filepath.Join(s.dir, url.PathEscape(id)+homeSuffix)}
}

// Prune deletes the caches that keep rejects, except one that is being written.
func (s *Store) Prune(keep func(id string) bool) error {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), homeSuffix)
		if id, malformed := url.PathUnescape(name); ours && malformed == nil && !keep(id) {
			err = errors.Join(err, s.Open(id, Remote{}).remove())
		}
	}
	return err
}

func (r *Repo) remove() error {
	lock, err := filelock.Try(r.lockFile())
	if errors.Is(err, filelock.ErrHeld) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	return os.RemoveAll(r.home)
}

func (r *Repo) gitDir() string   { return filepath.Join(r.home, "git") }
func (r *Repo) lockFile() string { return filepath.Join(r.home, "lock") }

// lock waits for the sole right to change the cache. Readers need none, as Git
// adds and repacks objects atomically.
func (r *Repo) lock(ctx context.Context) (*os.File, error) {
	for {
		if err := os.MkdirAll(r.home, 0o700); err != nil {
			return nil, err
		}
		lock, err := filelock.Try(r.lockFile())
		if !errors.Is(err, filelock.ErrHeld) {
			return lock, err
		}
		if err := sleep.For(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
