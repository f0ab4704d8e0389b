package vcs

import (
	"cmp"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/headland-iac/headland/internal/control/sshkey"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Settings change a connection. A nil field is left alone.
type Settings struct {
	Name               *string   `json:"name"`
	Provider           *Provider `json:"service-provider"`
	HTTPURL            *string   `json:"http-url"`
	APIURL             *string   `json:"api-url"`
	OrganizationScoped *bool     `json:"organization-scoped"`
	// Token is an access token, or plain Git's password. Clients send "" to leave it alone.
	Token string `json:"oauth-token-string"`

	// A GitHub App stands in for a Token.
	AppID          int64  `json:"github-app-id"`
	InstallationID int64  `json:"github-app-installation-id"`
	AppKey         string `json:"github-app-private-key"`

	Username   *string `json:"username"`
	SSHKey     *string `json:"ssh-key"`
	KnownHosts *string `json:"known-hosts"`

	// Key and Secret are those of an OAuth application, and are refused.
	Key    string `json:"key"`
	Secret string `json:"secret"`

	Projects *[]string `json:"-"`
}

func (s Settings) namesApp() bool { return s.AppID != 0 || s.InstallationID != 0 || s.AppKey != "" }

func (s Settings) touchCredential() bool {
	return s.Token != "" || s.namesApp() || s.Username != nil || s.SSHKey != nil || s.KnownHosts != nil
}

// place sets where a new connection leads.
func (s Settings) place(c *Connection) error {
	db.Set(&c.Provider, s.Provider)
	db.Set(&c.HTTPURL, s.HTTPURL)
	db.Set(&c.APIURL, s.APIURL)
	if err := c.Provider.check(); err != nil {
		return err
	}
	if c.HTTPURL, c.APIURL = bom.TrimSpace(c.HTTPURL), bom.TrimSpace(c.APIURL); c.HTTPURL == "" && c.APIURL == "" {
		c.HTTPURL = c.Provider.Home()
	}
	schemes := []string{"https", "http"}
	if c.Provider == Git {
		schemes = append(schemes, "ssh")
	}
	switch err := checkURL("http-url", c.HTTPURL, schemes); {
	case err != nil, c.APIURL == "":
		return err
	case c.Provider == Git && c.APIURL != c.HTTPURL: // go-tfe insists on sending one
		return errs.Field("api-url", "means nothing to plain Git: leave it out, or repeat http-url")
	default:
		return checkURL("api-url", c.APIURL, schemes)
	}
}

// checkURL quotes nothing of what it refuses, which may hold a password.
func checkURL(field, text string, schemes []string) error {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || strings.ContainsAny(text, "?# ") {
		return errs.Field(field, "must be the server's address, such as https://git.example.com, and start with %s://", strings.Join(schemes, ":// or "))
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
		return errs.Field(field, "must hold no credential, since every member can read it: use oauth-token-string")
	}
	return errs.CheckText(field, text, 1024)
}

func (s Settings) checkInPlace(c *Connection) error {
	const fixed = "cannot change, or the credential could be sent elsewhere: add another connection"
	switch {
	case s.Provider != nil && *s.Provider != c.Provider:
		return errs.Field("service-provider", fixed)
	case s.HTTPURL != nil && bom.TrimSpace(*s.HTTPURL) != c.HTTPURL:
		return errs.Field("http-url", fixed)
	case s.APIURL != nil && bom.TrimSpace(*s.APIURL) != c.APIURL:
		return errs.Field("api-url", fixed)
	}
	return nil
}

func (s Settings) applyTo(c *Connection) error {
	const noDance = "belongs to an OAuth application, and Headland has no sign-in through the browser for connections: send an access token as oauth-token-string"
	if s.Key != "" {
		return errs.Field("key", noDance)
	}
	if s.Secret != "" {
		return errs.Field("secret", noDance)
	}
	db.Set(&c.Name, s.Name)
	db.Set(&c.OrganizationScoped, s.OrganizationScoped)
	db.Set(&c.Username, s.Username)
	c.Name, c.Username = cmp.Or(bom.TrimSpace(c.Name), c.Provider.Title()), bom.TrimSpace(c.Username)
	if err := errs.First(checkLine("name", c.Name, 255), checkLine("username", c.Username, 255), s.applySecret(c), s.applySSH(c)); err != nil {
		return err
	}
	return c.checkComplete()
}

func (s Settings) applySecret(c *Connection) error {
	switch token := bom.TrimSpace(s.Token); {
	case token != "" && s.namesApp():
		return errs.Field("oauth-token-string", "cannot be combined with a GitHub App: choose one")
	case token != "":
		c.credential.Token, c.credential.AppKey, c.AppID, c.InstallationID = token, "", 0, 0
		return checkLine("oauth-token-string", token, 4096)
	case !s.namesApp():
		return nil
	case c.Provider.Kind() != forge.GitHub:
		return errs.Field("github-app-id", "is only for GitHub, not for %s", c.Provider.Title())
	}
	c.AppID, c.InstallationID, c.credential.Token = cmp.Or(s.AppID, c.AppID), cmp.Or(s.InstallationID, c.InstallationID), ""
	var err error
	if s.AppKey != "" {
		c.credential.AppKey, err = sshkey.Clean("github-app-private-key", s.AppKey)
	}
	if c.AppID <= 0 || c.InstallationID <= 0 || c.credential.AppKey == "" {
		return errs.First(err, errs.Field("github-app-id", "goes together with github-app-installation-id and github-app-private-key: give all three"))
	}
	return err
}

func (s Settings) applySSH(c *Connection) (err error) {
	if s.KnownHosts != nil {
		c.KnownHosts = strings.ReplaceAll(bom.TrimSpace(*s.KnownHosts), "\r\n", "\n")
		if c.KnownHosts != "" && !listsHosts(c.KnownHosts) {
			return errs.Field("known-hosts", "must be lines as ssh-keyscan prints them, such as: git.example.com ssh-ed25519 AAAA...")
		}
	}
	if s.SSHKey != nil {
		if c.credential.SSHKey, err = cleanSSHKey(*s.SSHKey); err != nil {
			return err
		}
		c.HasSSHKey = c.credential.SSHKey != ""
	}
	return errs.CheckText("known-hosts", c.KnownHosts, 32<<10)
}

func listsHosts(lines string) bool {
	_, _, _, _, rest, first := ssh.ParseKnownHosts([]byte(lines))
	err := first
	for err == nil {
		_, _, _, _, rest, err = ssh.ParseKnownHosts(rest)
	}
	return first == nil && errors.Is(err, io.EOF)
}

func cleanSSHKey(pasted string) (string, error) {
	if bom.TrimSpace(pasted) == "" {
		return "", nil
	}
	key, err := sshkey.Clean("ssh-key", pasted)
	if err != nil {
		return "", err
	}
	if _, err := ssh.ParseRawPrivateKey([]byte(key)); err != nil {
		return "", errs.Field("ssh-key", "must be a private key with no passphrase, in OpenSSH's format or PEM")
	}
	return key, nil
}

func (c *Connection) checkComplete() error {
	switch {
	case c.Provider != Git && c.credential.Token == "" && c.AppID == 0:
		return errs.Field("oauth-token-string", "is required: make an access token at %s", c.Provider.Title())
	case c.Provider != Git && c.Username != "":
		return errs.Field("username", "is only for plain Git: %s knows it from the token", c.Provider.Title())
	case c.OverSSH() && (c.credential.Token != "" || c.Username != ""):
		return errs.Field("http-url", "is for SSH, which takes no username or token: write ssh://USER@HOST, and give an ssh-key")
	case c.OverSSH() && !c.HasSSHKey:
		return errs.Field("ssh-key", "is required for an ssh:// address")
	case c.OverSSH() && c.KnownHosts == "":
		return errs.Field("known-hosts", "is required for an ssh:// address: give what ssh-keyscan prints for the server")
	}
	return nil
}

func checkLine(field, text string, maxLength int) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errs.Field(field, "must be one line, with no control character")
	}
	return errs.CheckText(field, text, maxLength)
}
