package gitrepo

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Remote says where a repository is and how to sign in to it. The credentials
// go to the host of URL alone, whatever a redirect or a submodule names.
type Remote struct {
	URL string
	// Username and Password are for HTTP(S).
	Username, Password string
	// SSHKey is a private key with no passphrase.
	SSHKey string
	// KnownHosts is in OpenSSH's format. If it is empty, the host's first key is
	// remembered for as long as the cache's directory lasts.
	KnownHosts string
}

// An address is a URL that has been checked. For SSH, a path with no leading
// slash is relative to the user's home.
type address struct {
	scheme, user, host, port, path string
}

var (
	scpLike  = lazyre.New(`^(?:([^@/:]+)@)?(\[[0-9A-Fa-f:.]+\]|[^@/:\[\]]+):([^:].*)$`)
	hostName = lazyre.New(`^[\pL\pN_][\pL\pN_.-]*$`)
	commitID = lazyre.New(`^[0-9a-f]{40}$`)

	defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}
)

// parseAddress refuses all but HTTP(S) and SSH URLs, the latter also in the form
// git@host:path. It never quotes the URL, which may hold a secret.
func parseAddress(raw string) (address, error) {
	refuse := func(reason string) (address, error) {
		return address{}, errs.New(errs.Invalid, "the repository's URL %s", reason)
	}
	const forms = "must look like https://host/path, ssh://git@host/path or git@host:path"
	if len(raw) > 2048 {
		return refuse("is longer than the limit of 2048 characters")
	}
	var a address
	if parts := scpLike.FindStringSubmatch(raw); parts != nil && !strings.Contains(raw, "://") {
		a = address{scheme: "ssh", user: parts[1], host: strings.Trim(parts[2], "[]"), path: parts[3]}
		if defaultPorts[a.host] != "" || a.host == "file" || strings.Contains(a.path, "@") && a.user == "" {
			return refuse(forms) // a slip such as https:/host, or user:password@host
		}
	} else {
		u, err := url.Parse(raw)
		if err != nil || defaultPorts[u.Scheme] == "" {
			return refuse(forms)
		}
		if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
			return refuse("must not hold credentials: give them to the connection, which stores them encrypted")
		}
		if strings.ContainsAny(raw, "?#") {
			return refuse("must not have a query or a fragment")
		}
		a = address{scheme: u.Scheme, user: u.User.Username(), host: u.Hostname(), port: u.Port(), path: u.Path}
		if a.scheme == "ssh" && strings.HasPrefix(a.path, "/~") {
			a.path = a.path[1:]
		}
	}
	a.host, a.port = strings.ToLower(a.host), cmp.Or(a.port, defaultPorts[a.scheme])
	switch port, err := strconv.ParseUint(a.port, 10, 16); {
	case !errs.Storable(raw), strings.ContainsFunc(raw, unicode.IsSpace), strings.ContainsFunc(a.user+a.path, unicode.IsControl):
		return refuse("must not hold spaces or control characters")
	case !hostName.MatchString(a.host) && net.ParseIP(a.host) == nil:
		return refuse("has no valid host name")
	case err != nil || port == 0:
		return refuse("has a port that is not between 1 and 65535")
	case strings.HasPrefix(a.user, "-"), strings.HasPrefix(a.path, "-"):
		return refuse("has a user or a path that starts with a dash")
	case a.scheme == "ssh" && a.path == "":
		return refuse("has no path")
	}
	return a, nil
}

func (a address) hostPort() string { return net.JoinHostPort(a.host, a.port) }

func (a address) url() *url.URL {
	return &url.URL{Scheme: a.scheme, Host: strings.TrimSuffix(a.hostPort(), ":"+defaultPorts[a.scheme]), Path: a.path}
}

// String names the repository in messages.
func (a address) String() string { return a.url().Host + "/" + strings.TrimPrefix(a.path, "/") }

// sharesPasswordWith reports whether a password for a may be sent to u: the same
// service, or its HTTPS counterpart.
func (a address) sharesPasswordWith(u *url.URL) bool {
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	upgraded := a.scheme == "http" && a.port == "80" && u.Scheme == "https" && port == "443"
	return strings.EqualFold(u.Hostname(), a.host) && (u.Scheme == a.scheme && port == a.port || upgraded)
}

// submodule resolves a URL in the .gitmodules of the repository at a.
func (a address) submodule(raw string) (address, error) {
	if !strings.HasPrefix(raw, "./") && !strings.HasPrefix(raw, "../") {
		return parseAddress(raw)
	}
	a.path = path.Join(a.path, raw)
	if strings.HasPrefix(a.path, "-") || strings.ContainsFunc(a.path, unicode.IsControl) {
		return address{}, errs.New(errs.Invalid, "the repository's URL has a path that starts with a dash or holds control characters")
	}
	return a, nil
}

// CheckRefName refuses a name, short or full, that no branch or tag can have, or
// that could be taken for an option.
func CheckRefName(name string) error {
	var reason string
	switch wrapped := "/" + name + "/"; {
	case name == "":
		reason = "it is empty"
	case len(name) > 1024:
		reason = "it is longer than 1024 characters"
	case name[0] == '-':
		reason = "it starts with a dash"
	case !errs.Storable(name), strings.ContainsFunc(name, unicode.IsControl), strings.ContainsAny(name, ` ~^:?*[\`):
		reason = `it holds a space, a control character or one of ~ ^ : ? * [ \`
	case name == "@", strings.Contains(name, ".."), strings.Contains(name, "@{"), strings.HasSuffix(name, "."):
		reason = `it is "@", holds ".." or "@{", or ends with a dot`
	case strings.Contains(wrapped, "//"), strings.Contains(wrapped, "/."), strings.Contains(wrapped, ".lock/"):
		reason = `a part of it is empty, starts with a dot or ends with ".lock"`
	default:
		return nil
	}
	return errs.New(errs.Invalid, "%.100q is not a valid name for a branch or a tag: %s", name, reason)
}

func checkFullRef(name string) error {
	if !strings.HasPrefix(name, "refs/") {
		return errs.New(errs.Invalid, `%.100q is not the full name of a ref, which starts with "refs/"`, name)
	}
	return CheckRefName(name)
}

func checkCommits(ids ...string) error {
	for _, id := range ids {
		if !commitID.MatchString(id) {
			return errs.New(errs.Invalid, "%.100q is not a commit's full id, which is 40 lower-case hexadecimal digits", id)
		}
	}
	return nil
}
