package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/headland-iac/headland/internal/credential"
)

const (
	anOCIRegistry = "an OCI registry"
	loginFix      = "Check the user name and the password. Many registries want an access token in its place."
)

func (k *check) registry(ctx context.Context, c *credential.Registry) {
	settings := tlsSettings{ca: c.CA, alsoSystem: true}
	to := target{caSetting: "the connection's CA file", closedFix: "The registry must be up, and listen on this address."}
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
	rest, isOCI := strings.CutPrefix(c.URL, "oci://")
	if !isOCI {
		if s := k.open(ctx, c.URL, settings, to); s != nil {
			k.chartRepository(ctx, s, c.Username, login)
		}
		return
	}
	host, repository, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	if host == "docker.io" {
		host = "registry-1.docker.io"
	}
	if s := k.open(ctx, k.ociScheme(ctx, host)+"://"+host, settings, to); s != nil {
		k.ociRegistry(ctx, s, repository, c.Username, login)
	}
}

// ociScheme is https, except for a registry on this machine that does not speak it.
func (k *check) ociScheme(ctx context.Context, host string) string {
	base := &url.URL{Scheme: "https", Host: host}
	if address, _ := netip.ParseAddr(base.Hostname()); address.IsLoopback() || base.Hostname() == "localhost" {
		if _, err := k.newSession(target{url: base}).get(ctx, "/v2/", ""); errors.Is(err, http.ErrSchemeMismatch) {
			return "http"
		}
	}
	return "https"
}

func (k *check) chartRepository(ctx context.Context, s *session, user, login string) {
	a, err := s.get(ctx, "index.yaml", login)
	isIndex := a.ok() && bytes.Contains(a.body, []byte("apiVersion")) && bytes.Contains(a.body, []byte("entries"))
	switch {
	case isIndex:
		k.record(passed("The repository accepts the login of %s.", user))
		k.record(passed("It may read index.yaml. For Helm to use the login, a release's repository must be the connection's name."))
	case a.status == http.StatusUnauthorized:
		k.record(failed("The repository refused the login of %s.", user).fix(loginFix))
	case a.status == http.StatusForbidden:
		k.record(skipped("The repository does not say whether it knows %s.", user))
		k.record(failed("%s may not read index.yaml.", user).fix("Check the password, and let that user read the repository."))
	case (a.ok() || a.status == http.StatusNotFound) && speaksOCI(ctx, s):
		k.record(failed("There is no chart index at this address, and the server is an OCI registry.").fix("Use the address oci://%s%s.", s.url.Host, s.url.Path))
	case a.ok(), a.status == http.StatusNotFound:
		k.record(failed("There is no chart index at %s.", s.url.JoinPath("index.yaml").Redacted()).
			fix("Give the address that `helm repo add` takes. Some servers also answer so to a wrong password."))
	default:
		k.record(unexpected("a chart repository", a, err))
	}
}

func speaksOCI(ctx context.Context, s *session) bool {
	a, _ := s.send(ctx, request{method: http.MethodGet, url: s.url.Scheme + "://" + s.url.Host + "/v2/"})
	return a.header.Get("Docker-Distribution-Api-Version") != ""
}

func (k *check) ociRegistry(ctx context.Context, s *session, repository, user, login string) {
	a, err := s.get(ctx, "/v2/", "")
	challenge := a.header.Get("WWW-Authenticate")
	// read answers the challenge. Some registries give no token for a scope that they do not know.
	read := func(path, scope string) (answer, error) {
		if !strings.HasPrefix(strings.ToLower(challenge), "bearer ") {
			return s.get(ctx, path, login)
		}
		var token struct {
			Token  string
			Access string `json:"access_token"`
		}
		a, err := askForToken(ctx, s, challenge, scope, login)
		if !a.ok() {
			return a, err
		}
		if !a.holds(&token) {
			return answer{}, errors.New("the registry's token service gave no token")
		}
		return s.get(ctx, path, "Bearer "+cmp.Or(token.Token, token.Access))
	}

	var trust result
	if a.ok() {
		trust = warned("The registry asks for no login, so the password was not tried.")
	} else if a.status != http.StatusUnauthorized {
		trust = unexpected(anOCIRegistry, a, err)
	} else {
		a, err = read("/v2/", "")
		trust = ociTrust(user, a, err)
	}
	if !k.record(trust) {
		return
	}
	if repository != "" {
		if a, _ := read("/v2/"+repository+"/tags/list", "repository:"+repository+":pull"); a.ok() {
			k.record(passed("It may pull %s.", repository))
			return
		}
	}
	// The address is usually only the start of charts' names, and is refused as a forbidden chart would be.
	k.record(skipped("A registry decides this for each chart, and the address names none that %s can see.", user))
}

func ociTrust(user string, a answer, err error) result {
	switch {
	case a.ok():
		return passed("The registry accepts the login of %s.", user)
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return failed("The registry refused the login of %s with %s.", user, a).fix(loginFix)
	}
	return unexpected(anOCIRegistry, a, err)
}

var challengeParameter = regexp.MustCompile(`(\w+)="([^"]*)"`)

// askForToken logs in where the registry's challenge says.
func askForToken(ctx context.Context, s *session, challenge, scope, login string) (answer, error) {
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(challenge, -1) {
		parameters[strings.ToLower(match[1])] = match[2]
	}
	realm, err := url.Parse(parameters["realm"])
	if err != nil || realm.Scheme != "https" && realm.Scheme != s.url.Scheme {
		return answer{}, errors.New("the registry wants the password sent to " + parameters["realm"] + ", which is not an https:// address")
	}
	query := realm.Query()
	query.Set("service", parameters["service"])
	if scope != "" {
		query.Set("scope", scope)
	}
	realm.RawQuery = query.Encode()
	return s.send(ctx, request{method: http.MethodGet, url: realm.String(), authorization: login})
}
