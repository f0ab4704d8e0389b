package forgetest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/must"
)

const (
	appID, installationID = 41, 42

	appSlug  = "headland-app"
	appLogin = appSlug + "[bot]"
)

// InstallApp installs a GitHub App on every repository, present and future.
func (s *Server) InstallApp(t testing.TB) *forge.App {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must.Succeed(t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appKey, s.users[appLogin] = &key.PublicKey, &user{s.nextID(), appLogin}
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return &forge.App{ID: appID, InstallationID: installationID, PrivateKey: string(private)}
}

func (s *Server) signedByApp(jwt string) bool {
	parts := strings.Split(jwt, ".")
	if s.appKey == nil || len(parts) != 3 {
		return false
	}
	decode := func(part string) []byte {
		decoded, _ := base64.RawURLEncoding.DecodeString(part) // what is damaged fails below
		return decoded
	}
	var header struct{ Alg string }
	var claims struct {
		Iss      json.Number
		Iat, Exp int64
	}
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return json.Unmarshal(decode(parts[0]), &header) == nil && header.Alg == "RS256" &&
		rsa.VerifyPKCS1v15(s.appKey, crypto.SHA256, digest[:], decode(parts[2])) == nil &&
		json.Unmarshal(decode(parts[1]), &claims) == nil && claims.Iss.String() == strconv.Itoa(appID) &&
		claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (s *Server) installationToken(c *call) reply {
	if c.id() != installationID {
		return notFound()
	}
	expires := time.Now().Add(time.Hour)
	return reply{http.StatusCreated, object{"token": s.issue(s.users[appLogin], expires), "expires_at": expires.UTC().Format(time.RFC3339)}}
}

func notForApps(handle func(*call) reply) func(*call) reply {
	return func(c *call) reply {
		if c.user.login == appLogin {
			return fail(http.StatusForbidden, "Resource not accessible by integration")
		}
		return handle(c)
	}
}
