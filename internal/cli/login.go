package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/varfile"
)

// loginPatience is how long a person has to sign in.
const loginPatience = 15 * time.Minute

// onHost is the argument of a command that needs no token.
type onHost struct {
	Host string `arg:"" optional:"" help:"The server, as HOST[:PORT] or a URL. Default: HEADLAND_ADDRESS, else TFE_ADDRESS, else the one that you are signed in to."`
	output
}

// open reads the credentials first, so that no token is made that cannot be kept.
func (c onHost) open() (*url.URL, *client.Credentials, error) {
	credentials, err := client.OpenCredentials()
	if err != nil {
		return nil, nil, err
	}
	address, err := client.ResolveAddress(cmp.Or(c.Host, os.Getenv("HEADLAND_ADDRESS"), os.Getenv("TFE_ADDRESS")))
	return address, credentials, err
}

type loginResult struct {
	Host string `json:"host"`
	User string `json:"username,omitempty"`
	File string `json:"credentials-file"`
}

type loginCommand struct {
	WithToken bool   `help:"Read a token from standard input, in place of signing in with a browser."`
	CAFile    string `name:"ca-file" env:"HEADLAND_CA_FILE" type:"path" placeholder:"FILE" help:"A certificate authority to trust, besides the system's."`
	onHost
}

func (c *loginCommand) Run(ctx context.Context) error {
	address, credentials, err := c.open()
	if err != nil {
		return err
	}
	server, err := client.Anonymous(ctx, address, c.CAFile)
	if err != nil {
		return err
	}
	token, err := c.obtain(ctx, server)
	if err != nil {
		return err
	}
	user, err := server.WithToken(token).Account(ctx)
	if client.Refused(err, http.StatusUnauthorized) {
		return errors.New("the token was not saved, because " + err.Error())
	} else if err != nil {
		return err
	}
	if err := credentials.Store(server.Host(), token); err != nil {
		return err
	}
	warnOfOtherToken(server.Host(), token)
	if c.CAFile != "" {
		note("Other commands need the CA too: set SSL_CERT_FILE=%s for headland, tofu and terraform.", c.CAFile)
	}
	return printResult(c.output, loginResult{server.Host(), user.Name, credentials.Path},
		fmt.Sprintf("Signed in to %s as %s. The token is in %s, where tofu and terraform find it too.", server.Host(), user.Name, credentials.Path))
}

func (c *loginCommand) obtain(ctx context.Context, server *client.Client) (string, error) {
	if !c.WithToken {
		ctx, cancel := context.WithTimeout(ctx, loginPatience)
		defer cancel()
		return server.Login(ctx, func(address string) {
			note("Sign in with a browser on this machine (without one, use --with-token):\n\n  %s\n", address)
			openBrowser(address)
		})
	}
	input, err := console.Ask("Token for "+server.Host(), true)
	if err != nil {
		return "", err
	}
	text, err := varfile.Decode("standard input", input)
	if words := strings.Fields(string(text)); len(words) == 1 {
		return words[0], nil
	}
	return "", cmp.Or(err, errors.New("standard input must hold the token and nothing else"))
}

// openBrowser does its best. The address has been printed in any case.
func openBrowser(address string) {
	desktop := os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
	if opener := cmp.Or(os.Getenv("BROWSER"), when(runtime.GOOS == "darwin", "open"), when(desktop, "xdg-open")); opener != "" {
		_ = exec.Command(opener, address).Start()
	}
}

// warnOfOtherToken points at a token that commands will use in place of the file's.
func warnOfOtherToken(host, stored string) {
	for _, name := range []string{"HEADLAND_TOKEN", "TFE_TOKEN"} {
		if token := os.Getenv(name); token != "" && token != stored {
			note("Warning: %s is set, and commands will use that token.", name)
			return
		}
	}
	if token, err := client.StoredToken(host); err == nil && token != stored {
		note("Warning: the CLI's own configuration, such as ~/.tofurc or ~/.terraformrc, has credentials for %s, and commands will use those.", host)
	}
}

type logoutCommand struct{ onHost }

func (c *logoutCommand) Run() error {
	address, credentials, err := c.open()
	if err != nil {
		return err
	}
	found, err := credentials.Forget(address.Host)
	if err != nil {
		return err
	}
	warnOfOtherToken(address.Host, "")
	text := fmt.Sprintf("%s has no token for %s.", credentials.Path, address.Host)
	if found {
		text = fmt.Sprintf("Removed the token for %s from %s. A copy of it would work until it expires or is revoked.", address.Host, credentials.Path)
	}
	return printResult(c.output, loginResult{Host: address.Host, File: credentials.Path}, text)
}
