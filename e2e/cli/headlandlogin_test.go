package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

const credentialsFile = ".terraform.d/credentials.tfrc.json"

// signedOut gives programs one new home to share, with no credentials and no address.
func signedOut(t *testing.T, programs ...*lab.CLI) (home string) {
	t.Helper()
	home = lab.TempDir(t)
	for _, program := range programs {
		program.Env = append(program.Env, "HOME="+home, "TF_CLI_CONFIG_FILE=", "HEADLAND_ADDRESS=")
	}
	return home
}

func TestHeadlandLoginServesBothEngines(t *testing.T) {
	t.Parallel()
	org := lab.StartServer(t, lab.ServerConfig{Scheme: "https"}).NewOrg()
	server, files := org.Server, lab.Config(org.Block(lab.Cloud, `name = "app"`))
	headland, tofu, terraform := server.Headland(nil), server.CLI(lab.Tofu, files), server.CLI(lab.Terraform, files)
	home := signedOut(t, headland, tofu, terraform)
	opener, opened := filepath.Join(home, "browser"), filepath.Join(home, "opened")
	lab.WriteScript(t, opener, fmt.Sprintf(`echo "$1" >%s.part && mv %[1]s.part %[1]s`, opened))
	headland.Env = append(headland.Env, "BROWSER="+opener)
	headland.Fails("workspace", "list").Has("headland login")

	login := headland.Start("login", server.Host)
	lab.Eventually(t, "the browser to be opened", func() bool { _, err := os.Stat(opened); return err == nil })
	asked := got(url.Parse(strings.TrimSpace(lab.ReadFile(t, opened))))
	stray := server.NewBrowser().Open(asked.Query().Get("redirect_uri") + "?code=stale&state=of-another-login")
	lab.Equal(t, "the answer to another login's redirect", stray.Status, http.StatusBadRequest)
	server.Browser().Authorize(login)
	login.Wait().Exits(0).Has(asked.String(), "as admin")

	tofu.OK("init")
	terraform.OK("init")
	headland.OK("workspace", "list").Has(org.Name + "/app")
	headland.OK("logout").Has("Removed")
	headland.Fails("workspace", "list", "--address", server.Host).Has("headland login " + server.Host)
}

func TestHeadlandLoginWithATokenKeepsTheRestOfTheFile(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	headland := server.Headland(lab.Files{"good": "\uFEFF" + server.Token + "\r\n", "bad": "mistyped"})
	home := signedOut(t, headland)
	login := func(file string) lab.Result {
		return inBash(headland, "headland login --with-token "+server.URL+" <"+file).Run(t)
	}
	stored := func() (file object) {
		lab.Check(t, json.Unmarshal([]byte(strings.TrimPrefix(lab.ReadFile(t, home, credentialsFile), "\uFEFF")), &file))
		return file
	}

	lab.Files{credentialsFile: `{"credentials": `}.Write(t, home)
	login("good").Exits(1).Has("not a credentials file")
	lab.Files{credentialsFile: "\uFEFF" + `{"credentials": {"other.test": {"token": "kept", "note": [1]}}, "extra": true}`}.Write(t, home)
	want := stored()
	login("bad").Exits(1).Has("not saved")
	lab.Equal(t, "the file after a bad token", stored(), want)

	login("good").Exits(0).Lacks(server.Token)
	lab.Equal(t, "the mode", got(os.Stat(filepath.Join(home, credentialsFile))).Mode(), 0o600)
	lab.Equal(t, "the entry", stored()["credentials"].(object)[server.Host], any(object{"token": server.Token}))
	headland.OK("pool", "list", server.NewOrg().Name, "--address", server.URL)
	headland.OK("logout", server.Host)
	lab.Equal(t, "the file after logout", stored(), want)
}
