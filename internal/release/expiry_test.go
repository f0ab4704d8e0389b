package release

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// HashiCorp's key expired in April 2026, and was extended by new self-signatures.
func TestASignatureOutlivesItsKeyUnlessThatIsRevoked(t *testing.T) {
	const year = 365 * 24 * time.Hour
	ago := func(years time.Duration) *packet.Config {
		return &packet.Config{
			Time: func() time.Time { return time.Now().Add(-years * year) }, Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: uint32(year.Seconds()),
		}
	}
	entity, err := openpgp.NewEntity("Publisher", "", "publisher@example.com", ago(5))
	if err != nil {
		t.Fatal(err)
	}
	var signature bytes.Buffer
	if err := errors.Join(entity.AddSigningSubkey(ago(5)), openpgp.DetachSign(&signature, entity, strings.NewReader("sums"), ago(5))); err != nil {
		t.Fatal(err)
	}
	holds := func(signed string) bool {
		_, err := Verify([]byte(signed), signature.Bytes(), Key{entity})
		return err == nil
	}
	if !holds("sums") || holds("other sums") {
		t.Error("a key that has expired is misjudged")
	}
	for _, renewed := range []*packet.Signature{entity.PrimaryIdentity().SelfSignature, entity.Subkeys[1].Sig} {
		renewed.CreationTime, renewed.KeyLifetimeSecs = ago(1).Now(), new(uint32(10*year.Seconds()))
	}
	if !holds("sums") || holds("other sums") {
		t.Error("a key that was extended after it signed is misjudged")
	}
	if err := entity.RevokeKey(packet.KeyCompromised, "", ago(1)); err != nil || holds("sums") {
		t.Errorf("a revoked key is accepted (%v)", err)
	}
}
