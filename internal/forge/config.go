package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Kind is a make of forge.
type Kind string

// The kinds. Forgejo is a Gitea.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// Config says where a forge is, and who Headland is there.
type Config struct {
	Kind Kind
	// APIURL is derived from WebURL if it is empty.
	APIURL, WebURL string
	// Token is not used if there is an App.
	Token string
	App   *App
	// Client's policy on redirects is replaced by one that stays on the API's host.
	Client *http.Client
}

// App is an installation of a GitHub App.
type App struct {
	ID, InstallationID int64
	// PrivateKey is in PEM.
	PrivateKey string
}

// New checks a configuration without calling the forge; its errors are
// errs.Invalid. A Forge is safe for concurrent use, and worth keeping: it
// remembers answers, which makes polls cheap, and an App's token.
func New(config Config) (Forge, error) {
	web, err := parseRoot("address", config.WebURL)
	if err != nil {
		return nil, err
	}
	root, err := parseRoot("API address", cmp.Or(config.APIURL, usualAPI(config.Kind, web)))
	if err != nil {
		return nil, err
	}
	if config.App != nil && config.Kind != GitHub {
		return nil, errs.New(errs.Invalid, "only GitHub has Apps: give %s a token", config.Kind)
	}
	token := bom.TrimSpace(config.Token)
	if config.App == nil && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return nil, errs.New(errs.Invalid, "the forge's token must be one word of printable ASCII")
	}

	a := &api{
		root: root.String(), web: web.String(), client: stayOnHost(config.Client),
		credentials: fixedToken(token), answers: &answers{}, sizeParameter: "per_page",
	}
	switch config.Kind {
	case GitHub:
		return newGitHub(a, config.App)
	case GitLab:
		a.projects = true
		return &gitLab{a}, nil
	case Gitea:
		a.sizeParameter = "limit"
		return &gitea{common{a}}, nil
	default:
		return nil, errs.New(errs.Invalid, "%q is no kind of forge: use github, gitlab or gitea", config.Kind)
	}
}

func parseRoot(what, address string) (*url.URL, error) {
	address = strings.TrimRight(bom.TrimSpace(address), "/")
	root, err := url.Parse(address)
	if err != nil || root.Scheme != "https" && root.Scheme != "http" || root.Hostname() == "" || root.User != nil || strings.ContainsAny(address, "?#") {
		// It is not quoted, since it may hold a password.
		return nil, errs.New(errs.Invalid, "the forge's %s must be like https://git.example.com, with no user, query or fragment", what)
	}
	return root, nil
}

func usualAPI(kind Kind, web *url.URL) string {
	host := strings.ToLower(web.Host)
	switch {
	case kind == GitLab:
		return web.String() + "/api/v4"
	case kind == Gitea:
		return web.String() + "/api/v1"
	case host == "github.com", strings.HasSuffix(host, ".ghe.com"):
		return "https://api." + host
	default:
		return web.String() + "/api/v3"
	}
}

// credentials are a source of bearer tokens.
type credentials interface {
	token(ctx context.Context) (string, error)
	// discard hears that a token was refused, and reports whether the next may differ.
	discard(token string) bool
}

type fixedToken string

func (t fixedToken) token(context.Context) (string, error) { return string(t), nil }
func (fixedToken) discard(string) bool                     { return false }
