package mirror

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/upstream"
)

const (
	downloadTimeout = 30 * time.Minute
	downloadsAtOnce = 8
	downloadTries   = 3
	// maxFetches counts those that wait their turn too.
	maxFetches = 500
	// supplyHold is how long an agent's call waits for a download, well within any lease.
	supplyHold = 2 * time.Second
)

// A filler makes sure that file has a sound archive for a, and sets what only that
// shows, such as its ContentHash.
type filler func(ctx context.Context, a *Artifact, file *os.File) error

// persist starts again a download that was cut short, on which many runs may be waiting.
func (download filler) persist(ctx context.Context, a *Artifact, file *os.File) error {
	for try := 1; ; try++ {
		if err := download(ctx, a, file); try == downloadTries || !errors.Is(err, upstream.ErrCutShort) {
			return err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err := file.Truncate(0); err != nil {
			return err
		}
	}
}

// obtain returns what is held at a key or else, once download has passed, what that wrote.
// All who ask share one download. It goes on when they leave, so that a client
// that gave up finds the artifact at its next try.
func (s *Service) obtain(ctx context.Context, key Key, download filler) (*Artifact, error) {
	if held, err := s.find(ctx, key); held != nil || err != nil {
		return held, err
	}
	done := s.fetches.DoChan(key.String(), func() (any, error) { return s.fetch(context.WithoutCancel(ctx), key, download) })
	select {
	case result := <-done:
		a, _ := result.Val.(*Artifact)
		return a, result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// obtainSoon is obtain for an agent. It returns nil while the download is under way.
func (s *Service) obtainSoon(ctx context.Context, key Key, download filler) (*Artifact, error) {
	if held, err := s.find(ctx, key); held != nil || err != nil {
		return held, err
	}
	brief, cancel := context.WithTimeout(ctx, supplyHold)
	defer cancel()
	a, err := s.obtain(brief, key, download)
	if errors.Is(err, context.DeadlineExceeded) && brief.Err() != nil {
		return nil, ctx.Err()
	}
	return a, err
}

func (s *Service) fetch(ctx context.Context, key Key, download filler) (*Artifact, error) {
	defer s.fetching.Add(-1)
	if s.fetching.Add(1) > maxFetches {
		return nil, errs.New(errs.TooOften, "the mirror has %d downloads under way or waiting, which is its limit: try again", maxFetches)
	}
	s.downloading <- struct{}{}
	defer func() { <-s.downloading }()
	// Another download may have ended since the caller looked.
	if held, err := s.find(ctx, key); held != nil || err != nil {
		return held, err
	}
	used, err := db.Get[int64](ctx, s.db, `SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM mirror_artifacts`)
	if err != nil {
		return nil, err
	} else if used >= int64(s.config.Capacity) {
		return nil, s.lack(ctx, key, errs.New(errs.Conflict, "it has reached its --mirror-capacity of %s", s.config.Capacity))
	}
	file, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	a := &Artifact{Key: key, Origin: Fetched}
	bounded, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	if err := download.persist(bounded, a, file); err != nil {
		return nil, s.lack(ctx, key, err)
	}
	return s.keep(ctx, access.System(), "mirror.fetch", a, file)
}

// receive stores an archive on an administrator's word, once check has passed. The same
// files again change nothing, and other files are refused.
func (s *Service) receive(ctx context.Context, caller *access.Caller, key Key, archive io.Reader, check filler) (*Artifact, error) {
	if err := caller.Check(access.ManageMirror, access.Scope{}); err != nil {
		return nil, err
	}
	file, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := io.Copy(file, s.config.MaxArchive.Limit(archive, "the "+string(key.Kind)+"'s archive")); err != nil {
		return nil, err
	}
	a := &Artifact{Key: key, Origin: Imported}
	if err := check(ctx, a, file); err != nil {
		return nil, errs.New(errs.Invalid, "the archive was refused: %v", err)
	}
	held, err := s.keep(ctx, caller, "mirror.import", a, file)
	if err == nil && !held.sameAs(a) {
		return nil, errs.New(errs.Conflict, "the mirror holds %s with other content (%s), and overwrites nothing: "+
			"give this build a new version, or first run `headland mirror remove %s %s%s`", key, held.ContentHash, key.Name, key.Version, key.platformFlag())
	}
	return held, err
}

// whole returns all of a file, wherever its offset is.
func whole(file *os.File) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}
