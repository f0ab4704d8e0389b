package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
)

// Verify reports whether a webhook's delivery comes from someone who knows the
// secret. It parses nothing, and its time says nothing of the secret.
func Verify(kind Kind, header http.Header, body []byte, secret string) bool {
	var got, want string
	switch kind {
	case GitHub:
		got, want = header.Get("X-Hub-Signature-256"), "sha256="+sign(body, secret)
	case Gitea:
		got, want = cmp.Or(header.Get("X-Gitea-Signature"), header.Get("X-Forgejo-Signature")), sign(body, secret)
	case GitLab:
		// GitLab sends the secret itself. Comparing digests hides its length too.
		got, want = sign([]byte(header.Get("X-Gitlab-Token")), secret), sign([]byte(secret), secret)
	default:
		return false
	}
	return secret != "" && hmac.Equal([]byte(got), []byte(want))
}

func sign(body []byte, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}
