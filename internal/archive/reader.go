package archive

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/platform/size"
)

// Headers, padding and trailing data are not file content, yet cost as much to
// decompress. They get an allowance that no honest archive comes near.
const (
	baseOverhead  = 1 << 20
	entryOverhead = 8 << 10
)

// reader yields the entries of a tar.gz within limits, and tells a corrupt
// archive from a failing source.
type reader struct {
	limits Limits
	files  int
	size   int64

	source   source
	inflater inflater
	tar      *tar.Reader
}

func newReader(src io.Reader, l Limits) *reader {
	r := &reader{limits: l, source: source{r: src}}
	r.inflater = inflater{packed: bufio.NewReaderSize(&r.source, 64<<10), metered: l.Unpacked > 0, allowance: baseOverhead}
	r.tar = tar.NewReader(&r.inflater)
	return r
}

// next returns the next header, or nil once the source has been read and
// verified to its end.
func (r *reader) next() (*tar.Header, error) {
	h, err := r.tar.Next()
	if errors.Is(err, io.EOF) {
		return nil, r.explain(r.drain())
	}
	if err != nil {
		return nil, r.explain(err)
	}
	if err := r.countFile(); err != nil {
		return nil, err
	}
	length := max(h.Size, 0) // unchecked for types that have no content
	if r.limits.Unpacked > 0 && length > r.limits.Unpacked-r.size {
		reason := fmt.Sprintf("takes the unpacked size past the limit of %s", size.Bytes(r.limits.Unpacked))
		return nil, &Error{Entry: h.Name, Reason: reason, TooLarge: true}
	}
	r.size += length
	r.inflater.allowance += length + entryOverhead
	return h, nil
}

func (r *reader) countFile() error {
	if r.files++; r.limits.Files > 0 && r.files > r.limits.Files {
		return &Error{Reason: fmt.Sprintf("holds more than the limit of %d files", r.limits.Files), TooLarge: true}
	}
	return nil
}

// Read reads the content of the current entry.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.tar.Read(p)
	if errors.Is(err, io.EOF) && r.source.err == nil {
		return n, io.EOF
	}
	return n, r.explain(err)
}

// drain reads past the last entry, where the gzip checksum is.
func (r *reader) drain() error {
	// archive/tar forgives a missing end marker, but a configuration that has
	// lost files would plan to destroy their resources.
	if r.inflater.ended {
		return io.ErrUnexpectedEOF
	}
	_, err := io.Copy(io.Discard, &r.inflater)
	return err
}

func (r *reader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.source.err != nil:
		return r.source.err
	case !r.source.started:
		return &Error{Reason: "is empty; expected a tar.gz file"}
	case errors.Is(err, errOverhead):
		return &Error{Reason: "unpacks to more headers and padding than the limit for its files", TooLarge: true}
	case errors.Is(err, gzip.ErrHeader):
		return &Error{Reason: "is not gzip data; expected a tar.gz file"}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Reason: "is truncated, or is not a tar.gz file"}
	default:
		return &Error{Reason: "is corrupt: " + err.Error()}
	}
}

// source remembers a failure of r, which gzip and tar would disguise.
type source struct {
	r       io.Reader
	started bool
	err     error
}

func (s *source) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.r.Read(p)
	s.started = s.started || n > 0
	if err != io.EOF { // an error that wraps io.EOF is a failure
		s.err = err
	}
	return n, err
}

var errOverhead = errors.New("too much overhead")

// inflater decompresses a series of gzip members. Unlike [gzip.Reader] it
// accepts the zeros with which BSD tar pads its output to a pipe.
type inflater struct {
	packed    *bufio.Reader
	member    gzip.Reader
	inMember  bool
	ended     bool // a Read has found nothing left
	metered   bool
	allowance int64
}

func (z *inflater) Read(p []byte) (int, error) {
	for {
		if !z.inMember {
			if err := z.nextMember(); err != nil {
				z.ended = errors.Is(err, io.EOF)
				return 0, err
			}
		}
		n, err := z.member.Read(p)
		if z.allowance -= int64(n); z.metered && z.allowance < 0 {
			return 0, errOverhead
		}
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if z.inMember = false; n > 0 {
			return n, nil
		}
	}
}

func (z *inflater) nextMember() error {
	for {
		c, err := z.packed.ReadByte()
		if err != nil {
			return err
		}
		if c != 0 {
			break
		}
	}
	if err := z.packed.UnreadByte(); err != nil {
		return err
	}
	if err := z.member.Reset(z.packed); err != nil {
		return err
	}
	z.member.Multistream(false)
	z.inMember = true
	return nil
}
