package signin

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// digest is a password under argon2id. It is stored in the PHC string format,
// which names its own cost, so that the cost of new ones can rise.
type digest struct {
	memory, passes uint32
	lanes          uint8
	salt, key      []byte
}

const (
	digestFormat = "$argon2id$v=19$m=%d,t=%d,p=%d$%s"
	keyLength    = 32
)

// blankDigest has the present cost, and matches no password.
func blankDigest() digest {
	d := digest{memory: 19 << 10, passes: 2, lanes: 1, salt: make([]byte, 16)}
	rand.Read(d.salt)
	return d
}

func newDigest(password string) digest {
	d := blankDigest()
	d.key = d.derive(password)
	return d
}

// derive normalizes, since keyboards differ in how they spell one accented letter.
func (d digest) derive(password string) []byte {
	return argon2.IDKey([]byte(norm.NFKC.String(password)), d.salt, d.passes, d.memory, d.lanes, keyLength)
}

func (d digest) matches(password string) bool {
	return subtle.ConstantTimeCompare(d.derive(password), d.key) == 1
}

func (d digest) String() string {
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(digestFormat, d.memory, d.passes, d.lanes, encode(d.salt)+"$"+encode(d.key))
}

func parseDigest(text string) (d digest, err error) {
	var rest string
	if _, err = fmt.Sscanf(text, digestFormat, &d.memory, &d.passes, &d.lanes, &rest); err == nil {
		salt, key, _ := strings.Cut(rest, "$")
		if d.salt, err = base64.RawStdEncoding.DecodeString(salt); err == nil {
			d.key, err = base64.RawStdEncoding.DecodeString(key)
		}
	}
	if err != nil {
		return d, fmt.Errorf("reading a password's hash: %w", err)
	}
	return d, nil
}
