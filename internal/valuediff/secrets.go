package valuediff

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

const (
	// Shorter texts than these are too common to hide as a whole string, and
	// inside another.
	minSecret, minEmbedded = 6, 12
	maxSecrets             = 200_000
	// maxHashing bounds, as a multiple of a text's length, the work of searching it.
	maxHashing = 64
)

// Secrets recognizes copies of sensitive strings. Marks do not pass through a
// provider, so one that echoes an argument in another attribute leaves it bare.
// Only digests are kept. The zero value is empty.
type Secrets struct {
	sums map[digest]bool
	// lengths holds those of the longer secrets, by how they start.
	lengths map[[minEmbedded]byte][]int
}

// Collect adds the strings that marks calls sensitive in a value.
func (s *Secrets) Collect(raw, marks json.RawMessage) error {
	v, err := readSide(raw, marks)
	if err == nil {
		s.collect(v, false)
	}
	return err
}

func (s *Secrets) collect(v *value, sensitive bool) {
	if sensitive = sensitive || v.sensitive; sensitive && v.kind == jsonstream.KindString {
		s.add([]byte(v.text()))
	}
	v.each(func(part *value) { s.collect(part, sensitive) })
}

func (s *Secrets) add(secret []byte) {
	if len(secret) < minSecret || len(s.sums) == maxSecrets {
		return
	}
	if s.sums == nil {
		s.sums, s.lengths = map[digest]bool{}, map[[minEmbedded]byte][]int{}
	}
	s.sums[sha256.Sum256(secret)] = true
	if len(secret) < minEmbedded {
		return
	}
	if start := [minEmbedded]byte(secret); !slices.Contains(s.lengths[start], len(secret)) {
		s.lengths[start] = append(s.lengths[start], len(secret))
	}
}

// In reports whether text is a secret or holds one. A text that would take too
// long to clear counts as one.
func (s *Secrets) In(text string) bool {
	if s == nil || len(s.sums) == 0 {
		return false
	}
	rest, work := []byte(text), maxHashing*len(text)
	if len(rest) < minEmbedded {
		return s.sums[sha256.Sum256(rest)]
	}
	for ; len(rest) >= minEmbedded; rest = rest[1:] {
		for _, length := range s.lengths[[minEmbedded]byte(rest)] {
			if length > len(rest) {
				continue
			}
			if work -= length; work < 0 || s.sums[sha256.Sum256(rest[:length])] {
				return true
			}
		}
	}
	return false
}
