package bundle

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/buildinfo"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/upstream"
)

// Bundle is a file that has passed every check.
type Bundle struct {
	Items []Item
	// SHA256 is that of the whole file, as sha256sum prints it.
	SHA256 string

	// offsets has the place of each archive, by its checksum.
	offsets map[string]int64
}

// Archive returns an item's archive in the file that was read.
func (b *Bundle) Archive(file io.ReaderAt, item Item) *io.SectionReader {
	return io.NewSectionReader(file, b.offsets[item.SHA256], item.Size)
}

// CheckStart refuses a file that does not start as the bundles of all formats do.
func CheckStart(file io.ReaderAt) error {
	buffer := make([]byte, len(manifestName))
	n, err := file.ReadAt(buffer, 0)
	switch start := string(buffer[:n]); {
	case start == manifestName:
		return nil
	case !errors.Is(err, io.EOF) && err != nil:
		return err
	case start == "":
		return errors.New("it is empty")
	case strings.HasPrefix(start, "\x1f\x8b"):
		return errors.New("it is compressed with gzip: if it holds a bundle or a directory of providers, unpack it first")
	case strings.HasPrefix(start, "PK"):
		return errors.New("it is a zip archive: if it holds a bundle, unpack it first, and if an engine, use `headland mirror upload`")
	default:
		return errors.New("it is not what `headland mirror bundle` writes")
	}
}

// Read checks all of a file in one pass, and writes nothing. sites have the keys that must have signed the engines.
func Read(file *io.SectionReader, sites map[agentproto.Engine]upstream.Site) (*Bundle, error) {
	if err := CheckStart(file); err != nil {
		return nil, err
	}
	r := &reader{length: file.Size(), source: bufio.NewReaderSize(io.NewSectionReader(file.Outer()), int(64*size.KB)), whole: sha256.New()}
	b, err := r.read()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("it is cut short after %d bytes: copy it again", file.Size())
	} else if err != nil {
		return nil, err
	}
	for _, item := range b.Items {
		if err := checkProof(item, sites); err != nil {
			return nil, fmt.Errorf("its %s is wrongly signed: %w", item, err)
		}
	}
	return b, nil
}

func checkProof(item Item, sites map[agentproto.Engine]upstream.Site) error {
	if item.Kind != Engine {
		return nil
	}
	if len(item.Proof.Signature) == 0 {
		return errors.New("it has no signature")
	}
	signed, err := sites[agentproto.Engine(item.Name)].SignedSum(item.Proof, item.Version, item.Platform)
	if err == nil && signed != item.SHA256 {
		return fmt.Errorf("its checksum is %s, but its publisher signed %s", item.SHA256, signed)
	}
	return err
}

// reader hashes and counts what it passes on.
type reader struct {
	length int64
	source io.Reader
	whole  hash.Hash
	offset int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.whole.Write(p[:n])
	r.offset += int64(n)
	return n, err
}

func altered(format string, args ...any) error {
	return fmt.Errorf("it was altered or damaged: "+format, args...)
}

func (r *reader) read() (*Bundle, error) {
	entries := tar.NewReader(r)
	items, err := readManifest(entries)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Items: items, offsets: map[string]int64{}}
	for _, item := range distinct(items) {
		if b.offsets[item.SHA256], err = r.readArchive(entries, item); err != nil {
			return nil, err
		}
	}
	if _, err := next(entries, ""); !errors.Is(err, io.EOF) {
		return nil, err
	}
	want := lastLine(r.whole.Sum(nil))
	found := make([]byte, len(want))
	switch _, err := io.ReadFull(r, found); {
	case err != nil:
		return nil, err
	case string(found) != want:
		return nil, altered("it does not match the checksum at its end")
	case r.offset != r.length:
		return nil, altered("%d bytes were added to its end", r.length-r.offset)
	}
	b.SHA256 = hex.EncodeToString(r.whole.Sum(nil))
	return b, nil
}

// next moves to an entry, which must be a file of that name.
func next(entries *tar.Reader, name string) (*tar.Header, error) {
	header, err := entries.Next()
	switch {
	case errors.Is(err, tar.ErrHeader), errors.Is(err, tar.ErrFieldTooLong):
		return nil, altered("the header of an entry cannot be read")
	case err != nil:
		return nil, err
	case header.Name != name || header.Typeflag != tar.TypeReg || name == "":
		return nil, altered("its entry %.100q is out of place", header.Name)
	}
	return header, nil
}

func readManifest(entries *tar.Reader) ([]Item, error) {
	if _, err := next(entries, manifestName); err != nil {
		return nil, err
	}
	listing, err := io.ReadAll(maxManifest.Limit(entries, "its manifest"))
	if err != nil {
		return nil, err
	}
	// The items of a newer format may not fit, while its number and its maker are still read.
	var m manifest
	switch err := json.Unmarshal(listing, &m); {
	case m.Format > format:
		return nil, fmt.Errorf("headland %.40s wrote it in format %d, and headland %s reads only up to %d: upgrade Headland here, or make the bundle with this release",
			m.MadeBy, m.Format, buildinfo.Version(), format)
	case err != nil || m.Format < 1:
		return nil, altered("its manifest cannot be read")
	}
	sizes := map[string]int64{}
	for _, item := range m.Items {
		if err := item.check(); err != nil {
			return nil, altered("in its manifest, %v", err)
		}
		if earlier, shared := sizes[item.SHA256]; shared && earlier != item.Size {
			return nil, altered("its manifest gives the archive of %s two sizes", item)
		}
		sizes[item.SHA256] = item.Size
	}
	return m.Items, nil
}

func (r *reader) readArchive(entries *tar.Reader, item Item) (offset int64, _ error) {
	if _, err := next(entries, entryName(item.SHA256)); errors.Is(err, io.EOF) && r.offset < r.length {
		return 0, altered("it lacks the archive of %s", item)
	} else if err != nil {
		return 0, err
	}
	start, hash := r.offset, sha256.New()
	if _, err := io.Copy(hash, entries); err != nil {
		return 0, err
	}
	if hex.EncodeToString(hash.Sum(nil)) != item.SHA256 || r.offset-start != item.Size {
		return 0, altered("the archive of %s does not match its checksum", item)
	}
	return start, nil
}
