// Package seal encrypts columns and blobs, and signs URLs.
//
// Each use has a Tink keyset of its own. The keysets are stored in the
// database, wrapped by a master key that never is. Every ciphertext is bound to
// the identifier of its row or blob, so it cannot be moved to another.
package seal

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tink-crypto/tink-go/v2/tink"
)

// Keys holds the unwrapped keysets.
type Keys struct {
	writing *primitives
	// reading has the keys of writing, and any that Refresh has found since.
	reading atomic.Pointer[primitives]
	// loaded and refused are the editions that were last unwrapped, and last could not be.
	loaded, refused string
}

type primitives struct {
	columns tink.AEAD
	streams tink.StreamingAEAD
	urls    tink.MAC
}

// Value encrypts value, as JSON, for the row named by owner.
func Value[T any](k *Keys, owner string, value T) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return k.writing.columns.Encrypt(plain, []byte(owner))
}

// Open reverses Value.
func Open[T any](k *Keys, owner string, sealed []byte) (T, error) {
	var value T
	plain, err := k.reading.Load().columns.Decrypt(sealed, []byte(owner))
	if err != nil {
		return value, fmt.Errorf("decrypting %s: %w", owner, err)
	}
	err = json.Unmarshal(plain, &value)
	return value, err
}

// Writer encrypts a stream into w. It is complete only once it is closed.
func (k *Keys) Writer(owner string, w io.Writer) (io.WriteCloser, error) {
	return k.writing.streams.NewEncryptingWriter(w, []byte(owner))
}

// Reader decrypts a stream, and fails on one that was altered or cut short.
func (k *Keys) Reader(owner string, r io.Reader) (io.Reader, error) {
	return k.reading.Load().streams.NewDecryptingReader(r, []byte(owner))
}

// Sign returns a path segment that grants purpose on subject until expiry.
func (k *Keys) Sign(purpose, subject string, expiry time.Time) string {
	claim := subject + "." + strconv.FormatInt(expiry.Unix(), 36)
	// An HMAC cannot fail, and a missing tag would only fail to verify.
	tag, _ := k.writing.urls.ComputeMAC([]byte(purpose + " " + claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(tag)
}

// Verify returns the subject of a segment that Sign made for purpose and that
// has not expired.
func (k *Keys) Verify(purpose, signed string, now time.Time) (subject string, ok bool) {
	parts := strings.Split(signed, ".")
	if len(parts) != 3 {
		return "", false
	}
	tag, err := base64.RawURLEncoding.DecodeString(parts[2])
	if err != nil || k.reading.Load().urls.VerifyMAC(tag, []byte(purpose+" "+parts[0]+"."+parts[1])) != nil {
		return "", false
	}
	expiry, err := strconv.ParseInt(parts[1], 36, 64)
	if err != nil || now.Unix() > expiry {
		return "", false
	}
	return parts[0], true
}
