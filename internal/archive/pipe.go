package archive

import (
	"cmp"
	"io"
)

// Pipe has read take an archive while pack writes it. If pack fails first its
// error is returned, since that is why the archive was cut short.
func Pipe(pack func(io.Writer) error, read func(io.Reader) error) error {
	content, into := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := pack(into)
		packed <- err
		into.CloseWithError(err)
	}()
	err := read(content)
	select {
	case cause := <-packed:
		return cmp.Or(cause, err)
	default:
		content.Close()
		<-packed
		return err
	}
}
