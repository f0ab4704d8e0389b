package forge

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// tokenMargin is how much life a token must have left to be handed out, as for a long clone.
const tokenMargin = 15 * time.Minute

// An installation trades an App's signature for tokens that last an hour.
type installation struct {
	id int64
	// app is the API as the App itself.
	app *api

	mu      sync.Mutex
	current installationToken
}

type installationToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

func newInstallation(a api, app App) (*installation, error) {
	if app.ID <= 0 || app.InstallationID <= 0 {
		return nil, errs.New(errs.Invalid, "a GitHub App needs its own ID and that of its installation")
	}
	key := parseKey(app.PrivateKey)
	if key == nil {
		return nil, errs.New(errs.Invalid, "the GitHub App's private key must be the RSA key in the .pem file that GitHub made")
	}
	a.credentials = appKey{app.ID, key}
	return &installation{id: app.InstallationID, app: &a}, nil
}

func parseKey(text string) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(bom.TrimSpace(text)))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}

// token holds no lock while it calls: two tokens at once do no harm, and a slow call delays nobody else.
func (i *installation) token(ctx context.Context) (string, error) {
	i.mu.Lock()
	current := i.current
	i.mu.Unlock()
	if time.Until(current.ExpiresAt) > tokenMargin {
		return current.Token, nil
	}
	return i.renew(ctx)
}

func (i *installation) renew(ctx context.Context) (string, error) {
	var fresh installationToken
	err := i.app.at("/app/installations/%d/access_tokens", i.id).send(ctx, http.MethodPost, nil, &fresh)
	if refused(err, http.StatusNotFound, "") {
		// This must not pass for a missing repository.
		return "", fmt.Errorf("%w (the App has no installation %d)", ErrDenied, i.id)
	}
	if err != nil {
		return "", err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.current = fresh
	return fresh.Token, nil
}

func (i *installation) discard(token string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.current.Token == token {
		i.current = installationToken{}
	}
	return true
}

func (i *installation) account(ctx context.Context) (Account, error) {
	// Only a new token proves that the App is still installed.
	if _, err := i.renew(ctx); err != nil {
		return Account{}, err
	}
	var app struct {
		Slug string `json:"slug"`
	}
	if err := i.app.at("/app").get(ctx, &app); err != nil {
		return Account{}, err
	}
	return Account{Login: app.Slug + "[bot]"}, nil
}

// An appKey signs the JSON Web Tokens by which an App speaks for itself.
type appKey struct {
	id  int64
	key *rsa.PrivateKey
}

func (k appKey) token(context.Context) (string, error) {
	// GitHub allows ten minutes from now, and both ends leave room for its clock to differ.
	now := time.Now()
	claims := fmt.Appendf(nil, `{"iss":"%d","iat":%d,"exp":%d}`, k.id, now.Add(-time.Minute).Unix(), now.Add(5*time.Minute).Unix())
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, k.key, crypto.SHA256, digest[:])
	if err != nil {
		return "", fmt.Errorf("signing as the GitHub App: %w", err)
	}
	return signed + "." + encode(signature), nil
}

func (appKey) discard(string) bool { return false }
