package forge_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"github.com/headland-iac/headland/internal/forge"
)

// FuzzVerify covers all that is read of a webhook.
func FuzzVerify(f *testing.F) {
	f.Add([]byte(`{"ref": "refs/heads/main"}`), "secret", "sha256=")
	f.Add([]byte{}, "", "")
	f.Add([]byte{}, "secret", "secret\x00") // as keys of an HMAC, these two are the same
	f.Fuzz(func(t *testing.T, body []byte, secret, claim string) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		for kind, genuine := range map[forge.Kind][2]string{
			forge.GitHub: {"X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil))},
			forge.Gitea:  {"X-Gitea-Signature", fmt.Sprintf("%x", mac.Sum(nil))},
			forge.GitLab: {"X-Gitlab-Token", secret},
		} {
			for _, sent := range []string{genuine[1], claim} {
				want := sent == genuine[1] && secret != ""
				if got := forge.Verify(kind, http.Header{genuine[0]: {sent}}, body, secret); got != want {
					t.Errorf("%s with %q is accepted: %v", kind, sent, got)
				}
			}
		}
	})
}
