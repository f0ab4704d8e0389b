package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestFirstStartPrintsWhatToPasteAndTheTokenOnce(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{GenerateToken: true, Scheme: "https"})
	server.NewOrg()

	first := server.Stop().Exits(0)
	lab.NewText(t, "the welcome", first.Stdout).
		Has(server.URL, "Its data is in "+server.DataDir).
		Has("SSL_CERT_FILE=", "security add-trusted-cert", server.CAFile()).
		Has("credentials", `"`+server.Host+`"`, server.Token).
		Has("cloud {", `hostname = "`+server.Host+`"`)
	lab.NewText(t, "the log", first.Stderr).Has("msg=listening").Lacks(server.Token)

	server.Start()
	lab.Equal(t, "user of the printed token", server.Get("account/details").Attr("username"), "admin")
	server.Stop().Exits(0).Has(server.URL).Lacks(server.Token)
}

func TestServerNeedsNoFlags(t *testing.T) {
	t.Parallel()
	dir := lab.TempDir(t)
	// Only the port is given, since the default one may be taken.
	command := lab.Command{Path: lab.Binary(), Args: []string{"server"}, Dir: dir, Env: []string{"HOME=" + dir, "HEADLAND_LISTEN=127.0.0.1:0"}}
	command.Start(t).Await("listening").Await("cloud {").Signal(syscall.SIGTERM).Wait().Exits(0).Has("https://127.0.0.1:")
	lab.NewText(t, "the CA file", lab.ReadFile(t, dir, "headland-data", "tls", "ca.pem")).Has("BEGIN CERTIFICATE").Lacks("PRIVATE KEY")
}

func TestHealthEndpointsNeedNoToken(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		for _, path := range []string{"/healthz", "/readyz"} {
			lab.Equal(t, "status of "+path, org.Server.RequestAs("", http.MethodGet, path, nil).Status, http.StatusOK)
		}
		org.Server.RequestAs("", http.MethodGet, "/metrics", nil).OK().Text().
			Has(`headland_runs{status="applying"}`, `route="GET /readyz",status="200"`).Lacks(org.Name)
	})
}

func TestServerPresentsTheCertificateThatItIsGiven(t *testing.T) {
	t.Parallel()
	issuer := lab.StartServer(t, lab.ServerConfig{Scheme: "https", Args: []string{"--tls-san", "headland.test"}})
	dir, pair := lab.TempDir(t), filepath.Join(issuer.DataDir, "tls", "server")
	server := lab.Command{
		Path: lab.Binary(), Dir: dir, Env: []string{"HOME=" + dir},
		Args: []string{"server", "--listen", "127.0.0.1:0", "--tls-cert", pair + ".pem", "--tls-key", pair + "-key.pem"},
	}.Start(t).Await("msg=listening").Await("cloud {")
	address := regexp.MustCompile(`https://(127.0.0.1:\d+)`).FindStringSubmatch(server.Output().String())[1]

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(lab.ReadFile(t, issuer.CAFile())))
	conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: "headland.test"})
	lab.Check(t, err)
	lab.Check(t, conn.Close())
	server.Signal(syscall.SIGTERM).Wait().Exits(0).Lacks("ca.pem")
}

func TestSecondServerOnADirectoryIsRefused(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{})
	second := server.Command()
	second.Args = append(second.Args, "--listen", "127.0.0.1:0")

	second.Run(t).Exits(1).Has(server.DataDir).Matches("another|already|in use")
	server.NewOrg()
}

func TestBadServerFlagIsRefusedByName(t *testing.T) {
	t.Parallel()
	busy := lab.SharedServer(t).Host
	type refusal struct {
		args []string
		says string
	}
	lab.Cases(t, map[string]refusal{
		"busy port":          {[]string{"--listen", busy}, busy},
		"wildcard, no URL":   {[]string{"--listen", "0.0.0.0:0"}, "--url"},
		"certificate, alone": {[]string{"--tls-cert", "cert.pem"}, "tls-key"},
		"unknown log format": {[]string{"--log-format", "xml"}, "log-format"},
		"size without sense": {[]string{"--max-state-size", "plenty"}, "max-state-size"},
		"short pattern":      {[]string{"--mirror-allow", "hashicorp/*"}, "HOST/NAMESPACE/TYPE"},
		"upstream, no URL":   {[]string{"--mirror-upstream", "example.test=elsewhere"}, "--mirror-upstream"},
	}, func(t *testing.T, c refusal) {
		dir := lab.TempDir(t)
		lab.Files{"cert.pem": ""}.Write(t, dir)
		result := lab.Command{
			Path: lab.Binary(), Args: append([]string{"server"}, c.args...),
			Dir: dir, Env: []string{"HOME=" + dir, "HEADLAND_LISTEN=127.0.0.1:0"},
		}.Run(t)
		result.Has(c.says).Lacks("panic:")
		lab.Equal(t, "exited with 0", result.Code == 0, false)
	})
}

func TestEverythingSurvivesSIGTERMAndARestart(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]lab.ServerConfig{"sqlite": {}, "postgres": {Postgres: true}}, func(t *testing.T, config lab.ServerConfig) {
		server := lab.StartServer(t, config)
		ws := server.NewOrg().NewWorkspace("app", nil)
		ws.AddVar(lab.Var{Key: "word", Value: "remembered"})
		applied := ws.Apply(lab.Config(pair))
		waiting := ws.StartPlan(lab.Config(pair + echo)).Await(tfe.RunPlanned)

		server.Stop().Exits(0).Lacks("level=ERROR")
		server.Start()

		applied.Apply.Log().Has("Resources: 2 added")
		waiting.Action("apply").OK()
		waiting.Await(tfe.RunApplied)
		outputs(t, ws, "word", "remembered")
		manages(t, ws, "terraform_data.a", "terraform_data.b")
	})
}

func TestJSONLogHasOneObjectALineAndNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "marker-kept-out-of-the-log"
	server := lab.StartServer(t, lab.ServerConfig{Args: []string{"--log-format", "json", "--log-level", "debug"}})
	ws := server.NewOrg().NewWorkspace("app", nil)
	ws.AddVar(lab.Var{Key: "PASSWORD", Value: secret, Env: true, Sensitive: true})
	run := ws.Apply(lab.Config(pair))

	log := server.Stop().Exits(0).Stderr
	for line := range strings.Lines(log) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" || record.Msg == "" {
			t.Errorf("not a log record: %s", line)
		}
	}
	lab.NewText(t, "the log", log).Has(`"msg":"listening"`, run.ID).Lacks(secret, server.Token)
}

func TestSecretsAreEncryptedAtRest(t *testing.T) {
	t.Parallel()
	const secret = "marker-encrypted-at-rest"
	server := lab.StartServer(t, lab.ServerConfig{})
	ws := server.NewOrg().NewWorkspace("app", nil)
	ws.AddVar(lab.Var{Key: "password", Value: secret, Sensitive: true})
	ws.PushState(lab.NewState("ours", 1, secret))
	server.Stop().Exits(0)

	lab.Check(t, fs.WalkDir(os.DirFS(server.DataDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content := lab.ReadFile(t, filepath.Join(server.DataDir, name))
		if strings.Contains(content, secret) || strings.Contains(content, server.Token) {
			t.Errorf("%s holds a secret in clear", name)
		}
		return nil
	}))
}

func TestPostgresDataDirectoryRefusesToStartWithoutItsDatabase(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Postgres: true})
	server.Stop().Exits(0).Lacks("Its data is in")
	lab.Command{Path: lab.Binary(), Args: []string{"server", "--listen", "127.0.0.1:0", "--data-dir", server.DataDir}}.Run(t).Exits(1).Has("--database-url")
}
