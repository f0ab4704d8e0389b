// Package size reads, prints and enforces limits in bytes.
package size

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Bytes is a size. Its units are powers of 1024.
type Bytes int64

// The units of a size.
const (
	KB Bytes = 1 << (10 * (iota + 1))
	MB
	GB
)

var units = []struct {
	name string
	size Bytes
}{{"GB", GB}, {"MB", MB}, {"KB", KB}}

func (b Bytes) String() string {
	for _, unit := range units {
		if b >= unit.size && b%unit.size == 0 {
			return fmt.Sprintf("%d %s", b/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%d bytes", int64(b))
}

// Rough prints a size for people, to one decimal place.
func Rough(n int64) string {
	for _, unit := range units {
		if Bytes(n) >= unit.size {
			return fmt.Sprintf("%.1f %s", float64(n)/float64(unit.size), unit.name)
		}
	}
	return Bytes(n).String()
}

// MarshalText writes what UnmarshalText reads, so that a size survives JSON.
func (b Bytes) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(b), 10), nil }

// UnmarshalText reads sizes such as "4096", "256KB" and "4 GiB".
func (b *Bytes) UnmarshalText(text []byte) error {
	number := strings.Replace(strings.ToUpper(string(text)), "IB", "B", 1)
	scale := Bytes(1)
	for _, unit := range units {
		if rest, ok := strings.CutSuffix(number, unit.name); ok {
			number, scale = rest, unit.size
			break
		}
	}
	n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || n <= 0 || n > math.MaxInt64/4/int64(scale) {
		return fmt.Errorf("%q is not a size such as 256KB or 512MB", text)
	}
	*b = Bytes(n) * scale
	return nil
}

// Exceeded is the refusal of something that is larger than b.
func (b Bytes) Exceeded(what string) error {
	return errs.New(errs.TooLarge, "%s is larger than the limit of %s", what, b)
}

// Limit returns a reader that fails with Exceeded once r passes b.
func (b Bytes) Limit(r io.Reader, what string) io.Reader {
	return &limited{r: r, left: b, refusal: b.Exceeded(what)}
}

type limited struct {
	r       io.Reader
	left    Bytes
	refusal error
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.left -= Bytes(n); l.left < 0 {
		return 0, l.refusal
	}
	return n, err
}
