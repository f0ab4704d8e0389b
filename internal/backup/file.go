package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// A backup is a tar file. This is a stored format, with its entries in this order:
//
//	headland-backup.json    a header
//	rows/TABLE/N.jsonl.gz   a JSON array for each row, with bytes in base64
//	blobs/OWNER/NAME        each blob as it is stored, encrypted
//	SHA256                  of the name, a newline and the content of each entry before it
const (
	format = 1

	headerName = "headland-backup.json"
	rowsDir    = "rows"
	blobsDir   = "blobs"
	sumName    = "SHA256"

	// partSize is how much is held in memory at once, of a table or a blob.
	partSize = 1 << 20
)

type header struct {
	Format   int       `json:"format"`
	Schema   int64     `json:"schema"`
	Headland string    `json:"headland"`
	TakenAt  time.Time `json:"taken-at"`
	// Columns gives the order of the values in each table's rows.
	Columns map[string][]string `json:"columns"`
}

type writer struct {
	buffer *bufio.Writer
	tar    *tar.Writer
	sum    hash.Hash
}

func newWriter(w io.Writer) *writer {
	buffer := bufio.NewWriterSize(w, partSize)
	return &writer{buffer: buffer, tar: tar.NewWriter(buffer), sum: sha256.New()}
}

// begin starts an entry, and returns where its content goes.
func (w *writer) begin(name string, size int64) (io.Writer, error) {
	fmt.Fprintln(w.sum, name)
	return io.MultiWriter(w.tar, w.sum), w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now().Truncate(time.Second)})
}

func (w *writer) add(name string, content []byte) error {
	entry, err := w.begin(name, int64(len(content)))
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}

func (w *writer) addHeader(h header) error {
	content, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return w.add(headerName, content)
}

func (w *writer) addRows(table string, part int, lines []byte) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(lines)
	if err := errors.Join(err, packer.Close()); err != nil {
		return err
	}
	return w.add(fmt.Sprintf("%s/%s/%d.jsonl.gz", rowsDir, table, part), packed.Bytes())
}

func (w *writer) finish() error {
	return errs.First(w.add(sumName, fmt.Appendf(nil, "%x\n", w.sum.Sum(nil))), w.tar.Close(), w.buffer.Flush())
}

// Reader is a backup whose header has been read.
type Reader struct {
	header header
	tar    *tar.Reader
	sum    hash.Hash
}

// NewReader refuses what is no backup, or is one that this binary cannot restore.
func NewReader(source io.Reader) (*Reader, error) {
	r := &Reader{tar: tar.NewReader(bufio.NewReaderSize(source, partSize)), sum: sha256.New()}
	if entry, err := r.next(); err != nil || entry == nil || entry.Name != headerName {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, failed
		}
		return nil, errors.New("the file is not a backup that `headland admin backup` made; if it was compressed since, unpack it first")
	}
	content, err := io.ReadAll(io.LimitReader(r.content(), partSize))
	if err != nil {
		return nil, err
	}
	switch h := &r.header; {
	case json.Unmarshal(content, h) != nil || h.Schema < 1:
		return nil, damaged(errors.New("its header cannot be read"))
	case h.Format > format || h.Schema > db.Latest():
		return nil, fmt.Errorf("the backup is from Headland %.40s, whose schema is version %d, and this one knows only %d: restore it with that release or a later one",
			h.Headland, h.Schema, db.Latest())
	}
	return r, nil
}

// TakenAt returns the moment that the backup shows.
func (r *Reader) TakenAt() time.Time { return r.header.TakenAt }

// next returns nil once all that came before has proved to be whole.
func (r *Reader) next() (*tar.Header, error) {
	entry, err := r.tar.Next()
	if err != nil {
		return nil, damaged(err)
	}
	if entry.Name != sumName {
		fmt.Fprintln(r.sum, entry.Name)
		return entry, nil
	}
	stored, err := io.ReadAll(io.LimitReader(r.tar, partSize))
	if err == nil && string(stored) != fmt.Sprintf("%x\n", r.sum.Sum(nil)) {
		err = errors.New("its checksum does not match")
	}
	return nil, damaged(err)
}

// content is that of the current entry. All of it must be read.
func (r *Reader) content() io.Reader { return entryReader{io.TeeReader(r.tar, r.sum)} }

type entryReader struct{ io.Reader }

func (e entryReader) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, damaged(err)
}

// rows reads the current entry as a part of a table.
func (r *Reader) rows(table db.Layout) (rows []db.Row, err error) {
	packed, err := io.ReadAll(r.content())
	if err != nil {
		return nil, err
	}
	lines, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, damaged(err)
	}
	for decoder := json.NewDecoder(lines); ; {
		row, err := table.NewRow()
		if err != nil {
			return nil, err
		}
		switch err := decoder.Decode(&row); {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil || len(row) != len(table.Columns):
			return nil, damaged(fmt.Errorf("a row of %s cannot be read", table.Name))
		}
		rows = append(rows, row)
	}
}

func damaged(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the backup is cut short")
	default:
		return fmt.Errorf("the backup is damaged: %w", err)
	}
}
