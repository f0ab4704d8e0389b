package client_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/internal/client"
)

func TestTokensAreFoundBesideOtherHostsAndKeys(t *testing.T) {
	for _, config := range []string{
		`{"credentials": {"other.test": {"token": "other", "note": [1]}, "Mine.test:443": {"token": "mine", "more": {"a": 1}}}, "extra": true}`,
		`{"credentials": {"mine.test": {"token": "mine"}, "other.test": {"token": "other"}}}`,
		"credentials \"other.test\" { token = \"other\" }\ncredentials \"mine.test\" {\n token = \"mine\"\n n = 1\n}\n",
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("XDG_CONFIG_HOME", home)
		t.Setenv("TF_CLI_CONFIG_FILE", filepath.Join(home, "config"))
		if err := os.WriteFile(filepath.Join(home, "config"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"mine", "other"} {
			if token, err := client.StoredToken(name + ".test"); token != name || err != nil {
				t.Errorf("%s has %q for %s (%v)", config, token, name, err)
			}
		}
	}
}
