package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/mask"
)

func TestSecretIsMaskedAcrossThePiecesOfAProvisionersOutput(t *testing.T) {
	var text strings.Builder
	narrator := Narrator{Text: &text, Masker: mask.New("correct-horse-battery")}
	for _, piece := range [][2]string{
		{"t.a", "it is correct-ho"}, {"t.b", "meanwhile"}, {"t.a", "rse-battery, truly"}, {"t.b", "cut off at correct-"},
	} {
		narrator.Line(fmt.Appendf(nil, `{"type":"provision_progress","hook":{"resource":{"addr":%q},"provisioner":"sh","output":%q}}`, piece[0], piece[1]))
	}
	narrator.Close()
	want := "t.b (sh): meanwhile\nt.a (sh): it is ***, truly\nt.b (sh): cut off at correct-\n"
	if diff := cmp.Diff(want, text.String()); diff != "" {
		t.Error(diff)
	}
}
