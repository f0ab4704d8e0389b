package migrate

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
)

// spool holds a file on its way, which may be too large for memory. It has no name
// on disk, so that a process that is killed leaves no state lying about.
type spool struct {
	file *os.File
	size int64
	md5  string
}

func fetch(ctx context.Context, from content) (*spool, error) {
	file, err := os.CreateTemp("", "headland-migrate-")
	if err != nil {
		return nil, err
	}
	s := &spool{file: file}
	if err = os.Remove(file.Name()); err == nil {
		err = from(ctx, func(r io.Reader) (err error) {
			hash := md5.New()
			s.size, err = io.Copy(io.MultiWriter(io.NewOffsetWriter(file, 0), hash), r)
			s.md5 = hex.EncodeToString(hash.Sum(nil))
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *spool) reader() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.size) }

func (s *spool) Close() error { return s.file.Close() }

// fetch checks the file against the version's checksum, or else learns that.
func (v *Version) fetch(ctx context.Context) (*spool, error) {
	s, err := fetch(ctx, v.content)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", v.Name, err)
	}
	if v.MD5 != "" && v.MD5 != s.md5 {
		return nil, errors.Join(fmt.Errorf("%s should have the MD5 %s, but has %s: it was changed or damaged", v.Name, v.MD5, s.md5), s.Close())
	}
	v.MD5 = s.md5
	return s, nil
}
