package size

import (
	"io"
	"strings"
	"testing"
)

func TestSizesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Bytes{
		"512": 512, "256KB": 256 << 10, "4 GiB": 4 << 30, "1mb": 1 << 20,
		"": 0, "0": 0, "-1KB": 0, "1.5MB": 0, "lots": 0, "9999999999999GB": 0,
	} {
		var got Bytes
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %d (%v), want %d", text, got, err, want)
		}
	}
}

func TestLimitAllowsItsOwnSizeAndNoMore(t *testing.T) {
	if got, err := io.ReadAll(KB.Limit(strings.NewReader(strings.Repeat("x", 1024)), "it")); len(got) != 1024 || err != nil {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	_, err := io.ReadAll(KB.Limit(strings.NewReader(strings.Repeat("x", 1025)), "the state"))
	if err == nil || err.Error() != "the state is larger than the limit of 1 KB" {
		t.Errorf("got %v", err)
	}
}
