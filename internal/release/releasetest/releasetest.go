// Package releasetest signs releases as a publisher does, with a key made for the test.
package releasetest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/headland-iac/headland/internal/must"
)

// Key is a publisher's key pair.
type Key struct {
	ID    string // the long ID
	Armor string // the public half

	entity *openpgp.Entity
}

// NewKey makes an RSA key, the kind that every version of the CLIs reads.
func NewKey(t testing.TB) *Key {
	t.Helper()
	entity, err := openpgp.NewEntity("Test Publisher", "", "publisher@example.com", nil)
	must.Succeed(t, err)
	var public bytes.Buffer
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must.Succeed(t, err)
	must.Succeed(t, entity.Serialize(w))
	must.Succeed(t, w.Close())
	return &Key{ID: entity.PrimaryKey.KeyIdString(), Armor: public.String() + "\n", entity: entity}
}

// Sign returns the detached, binary signature of content.
func (k *Key) Sign(t testing.TB, content []byte) []byte {
	t.Helper()
	var signature bytes.Buffer
	must.Succeed(t, openpgp.DetachSign(&signature, k.entity, bytes.NewReader(content), nil))
	return signature.Bytes()
}

// Sums returns the SHA256SUMS file of these contents, given by file name.
func Sums(files map[string][]byte) []byte {
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	return sums
}
