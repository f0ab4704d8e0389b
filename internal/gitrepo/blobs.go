package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headland-iac/headland/internal/platform/size"
)

// errTooLong means that a file was not read because of its size.
var errTooLong = errors.New("the file is too long")

// blobs reads any number of files through one Git, which starts with the first.
type blobs struct {
	repo    *Repo
	process *process
	in      io.Writer
	out     *bufio.Reader
}

func (b *blobs) start(ctx context.Context) error {
	p := b.repo.prepare(ctx, command{args: []string{"cat-file", "--batch=%(objecttype) %(objectsize)"}})
	in, inErr := p.StdinPipe()
	out, outErr := p.StdoutPipe()
	if err := errors.Join(inErr, outErr, p.Start()); err != nil {
		defer p.stop(nil)
		return p.explain(err)
	}
	b.process, b.in, b.out = p, in, bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (b *blobs) close() {
	if b.process != nil {
		b.process.stop(nil)
		_ = b.process.Wait() // it was killed
		b.process = nil
	}
}

// copy writes a file to the writer that open returns for its length.
func (b *blobs) copy(ctx context.Context, id string, open func(length int64) (io.Writer, error)) (err error) {
	if b.process == nil {
		if err := b.start(ctx); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil {
			b.close() // it is in the middle of an answer
		}
	}()
	var length int64
	if _, err := io.WriteString(b.in, id+"\n"); err != nil {
		return b.broken(id)
	}
	if _, err := fmt.Fscanf(b.out, "blob %d\n", &length); err != nil {
		return b.broken(id)
	}
	w, err := open(length)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, io.LimitReader(b.out, length)); err != nil {
		return err
	}
	if _, err := b.out.Discard(len("\n")); err != nil {
		return b.broken(id)
	}
	return nil
}

func (b *blobs) broken(id string) error {
	return b.process.explain(fmt.Errorf("reading blob %s: %w", id, errDamaged))
}

// read returns a file, or errTooLong.
func (b *blobs) read(ctx context.Context, id string, limit size.Bytes) (string, error) {
	var content strings.Builder
	err := b.copy(ctx, id, func(length int64) (io.Writer, error) {
		if length > int64(limit) {
			return nil, errTooLong
		}
		return &content, nil
	})
	return content.String(), err
}

// plainText undoes what editors on Windows do: a byte order mark, UTF-16 and CRLF.
func plainText(saved string) string {
	if text, _, err := transform.String(unicode.BOMOverride(transform.Nop), saved); err == nil {
		saved = text
	}
	return strings.ReplaceAll(saved, "\r\n", "\n")
}
