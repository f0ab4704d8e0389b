package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/module"
)

// Module is a module at its origin registry.
type Module struct {
	client *Client
	base   *url.URL
}

// Module finds the registry of a module, whose source [module.ParseAddress] reads.
func (c *Client) Module(ctx context.Context, source module.Source) (*Module, error) {
	base, err := c.discover(ctx, source.Host, "modules.v1")
	if err != nil {
		return nil, err
	}
	return &Module{c, base.JoinPath(source.Namespace, source.Name, source.System)}, nil
}

// Versions returns the versions, from which [module.Newest] chooses.
func (m *Module) Versions(ctx context.Context) ([]string, error) {
	list, _, err := decode[struct {
		Modules []struct{ Versions []struct{ Version string } }
	}](ctx, m.client, "the list of versions", m.base.JoinPath("versions"))
	if len(list.Modules) == 0 {
		return nil, err
	}
	var versions []string
	for _, listed := range list.Modules[0].Versions { // any others are its dependencies
		if version, err := module.ParseVersion(listed.Version); err == nil {
			versions = append(versions, version)
		}
	}
	return versions, nil
}

// Location is where a registry says that a version of a module is. Nobody signs
// modules, so it rests on TLS alone.
type Location struct {
	// Subdir is the module's directory in what Download writes, or "" for its root.
	Subdir string

	client *Client
	url    *url.URL
	format format
	// ref is for Git, and sum for an archive. Either may be empty.
	ref, sum string
	// wrapper matches the one directory that holds the package, if there is one.
	wrapper string
}

// ID is the same for locations that have the same files, as far as can be told. It may hold a secret.
func (l *Location) ID() string {
	return strings.Join([]string{l.url.String(), l.ref, l.sum, l.wrapper, l.Subdir}, " ")
}

type format int

const (
	gitRepository format = iota
	tarArchive
	zipArchive
)

// Locate asks where a version is. It downloads nothing.
func (m *Module) Locate(ctx context.Context, version string) (*Location, error) {
	response, err := m.client.get(ctx, "the module's address", m.base.JoinPath(version, "download"), http.StatusNoContent)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// Terraform's registry answers in a header, and OpenTofu's in the body.
	var body struct{ Location string }
	_ = json.NewDecoder(maxDocument.Limit(response.Body, "it")).Decode(&body) // there may be none
	location, err := parseLocation(response.Request.URL, cmp.Or(body.Location, response.Header.Get("X-Terraform-Get")))
	if err != nil {
		return nil, err
	}
	location.client = m.client
	return location, nil
}

// parseLocation reads [GETTER::]URL[//SUBDIR][?QUERY], or the shorthand for a
// repository on a forge. It never quotes the address, which may hold a secret.
func parseLocation(registry *url.URL, text string) (*Location, error) {
	refuse := func(reason string) (*Location, error) {
		return nil, fmt.Errorf("%s gave an address for the module that %s", registry.Host, reason)
	}
	text, rawQuery, _ := strings.Cut(text, "?")
	getter, address, subdir := splitLocation(text)
	if !strings.Contains(address, "://") && !strings.HasPrefix(strings.TrimLeft(address, "."), "/") {
		return refuse("is not an HTTPS URL")
	}
	target, err := resolve(registry, address)
	if err != nil {
		return nil, err
	}
	l := &Location{url: target}
	if subdir, err = module.CleanSubdir(subdir); err != nil {
		return refuse("leads outside its package")
	}
	l.wrapper, l.Subdir = splitWrapper(subdir)

	query, _ := url.ParseQuery(rawQuery) // the engines too go on with what can be read
	if getter == "git" {
		l.ref = query.Get("ref")
		return l, nil
	}
	switch kind := "." + cmp.Or(query.Get("archive"), path.Base(target.Path)); {
	case getter != "" && getter != "http" && getter != "https":
		return refuse(fmt.Sprintf("needs %.20q, but the mirror fetches only by Git and HTTPS", getter))
	case strings.HasSuffix(kind, ".tar.gz"), strings.HasSuffix(kind, ".tgz"):
		l.format = tarArchive
	case strings.HasSuffix(kind, ".zip"):
		l.format = zipArchive
	default:
		return refuse("is not a Git repository, a tar.gz or a zip archive")
	}
	if l.sum = strings.TrimPrefix(strings.ToLower(query.Get("checksum")), "sha256:"); l.sum != "" && len(l.sum) != 64 {
		return refuse("has another kind of checksum than SHA-256")
	}
	// The rest stays as it was written, since it may be signed.
	target.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(rawQuery, "&"), func(parameter string) bool {
		return strings.HasPrefix(parameter, "archive=") || strings.HasPrefix(parameter, "checksum=")
	}), "&")
	return l, nil
}

func splitLocation(text string) (getter, address, subdir string) {
	if before, after, ok := strings.Cut(text, "::"); ok && !strings.Contains(before, "/") {
		getter, text = before, after
	}
	scheme, rest, ok := strings.Cut(text, "://")
	if ok {
		address, subdir, _ = strings.Cut(rest, "//")
		return getter, scheme + "://" + address, subdir
	}
	address, subdir, _ = strings.Cut(text, "//")
	if parts := strings.Split(address, "/"); len(parts) >= 3 && (parts[0] == "github.com" || parts[0] == "bitbucket.org") {
		return "git", "https://" + strings.TrimSuffix(path.Join(parts[:3]...), ".git") + ".git", path.Join(append(parts[3:], subdir)...)
	}
	return getter, address, subdir
}

// splitWrapper parts a subdirectory after its last wildcard. GitHub's archives
// wrap a repository in a directory whose name the registry does not know.
func splitWrapper(subdir string) (wrapper, rest string) {
	wildcard := strings.LastIndex(subdir, "*")
	if wildcard < 0 {
		return "", subdir
	}
	end, rest, _ := strings.Cut(subdir[wildcard:], "/")
	return subdir[:wildcard] + end, rest
}
