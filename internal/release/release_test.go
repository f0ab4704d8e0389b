package release_test

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/release"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

func TestParseSums(t *testing.T) {
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	sums, err := release.ParseSums([]byte("\ufeff" + a + "  one.zip\r\n\r\n" + strings.ToUpper(b) + " *two.zip\n"))
	if err != nil || len(sums) != 2 || sums["one.zip"] != a || sums["two.zip"] != b {
		t.Errorf("got %v, %v", sums, err)
	}
	for _, bad := range []string{"", a, "abc  one.zip", a + "  one.zip\n" + b + "  one.zip"} {
		if _, err := release.ParseSums([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestVerify(t *testing.T) {
	publisher, stranger := releasetest.NewKey(t), releasetest.NewKey(t)
	key, err := release.ParseKey(publisher.Armor)
	if err != nil {
		t.Fatal(err)
	}
	sums := releasetest.Sums(map[string][]byte{"one.zip": []byte("one")})
	signature := publisher.Sign(t, sums)
	if signer, err := release.Verify(sums, signature, key); err != nil || signer.ID() != publisher.ID {
		t.Errorf("the publisher's signature: %v", err)
	}
	for name, bad := range map[string][]byte{
		"a stranger's":   stranger.Sign(t, sums),
		"another file's": publisher.Sign(t, []byte("other")),
		"a cut":          signature[:len(signature)/2],
		"an empty":       nil,
	} {
		if _, err := release.Verify(sums, bad, key); err == nil {
			t.Errorf("%s signature was accepted", name)
		}
	}
}
