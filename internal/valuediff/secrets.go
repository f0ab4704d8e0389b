package valuediff

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
)

const (
	// Shorter texts than these are too common to hide as a whole string, and
	// inside another.
	minSecret, minEmbedded = 6, 8
	maxSecrets             = 200_000
	// maxHashing bounds, as a multiple of a text's length, the work of searching it.
	maxHashing = 64
)

// Secrets recognizes copies of sensitive strings, numbers and keys. Marks do not pass through a
// provider, so one that echoes an argument in another attribute leaves it bare.
// Only digests are kept. The zero value is empty.
type Secrets struct {
	sums map[digest]bool
	// keys holds those of sensitive maps, and members the same with their values.
	keys, members map[digest]bool
	// lengths holds those of the longer secrets, by how they start.
	lengths map[[minEmbedded]byte][]int
}

// Collect adds what marks calls sensitive in a value.
func (s *Secrets) Collect(raw, marks json.RawMessage) error {
	v, err := readSide(raw, marks)
	if err == nil {
		s.collect(v)
	}
	return err
}

// collect takes no keys from what is sensitive as a whole. That is an output,
// which one secret makes so, and its keys are common names.
func (s *Secrets) collect(root *value) { s.collectPart(root, false, !root.sensitive) }

func (s *Secrets) collectPart(v *value, sensitive, withKeys bool) {
	if sensitive = sensitive || v.sensitive; sensitive {
		s.add([]byte(v.scalar()))
	}
	for key, member := range v.members {
		if sensitive && withKeys && len(key) >= minSecret && len(s.members) < maxSecrets {
			s.addMember(key, member)
		}
	}
	v.each(func(part *value) { s.collectPart(part, sensitive, withKeys) })
}

func (s *Secrets) addMember(key string, member *value) {
	if s.members == nil {
		s.keys, s.members = map[digest]bool{}, map[digest]bool{}
	}
	if member.sum == (digest{}) {
		member.seal()
	}
	s.keys[sha256.Sum256([]byte(key))], s.members[memberSum(key, member)] = true, true
}

func memberSum(key string, member *value) digest {
	return sha256.Sum256(append([]byte(key), member.sum[:]...))
}

// HasKey reports whether a sensitive map has a key.
func (s *Secrets) HasKey(key string) bool { return s.keys[sha256.Sum256([]byte(key))] }

// hasMember is HasKey for a whole plan or state, in which the key alone, such as
// "username", is too common to tell a copy by.
func (s *Secrets) hasMember(key string, member *value) bool {
	return s != nil && len(s.members) > 0 && s.members[memberSum(key, member)]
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

// Size estimates the memory that the secrets take, in bytes.
func (s *Secrets) Size() int {
	return 2 * sha256.Size * (len(s.sums) + len(s.keys) + len(s.members) + len(s.lengths))
}
