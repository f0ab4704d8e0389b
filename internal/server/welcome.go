package server

import (
	"context"
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/platform/shell"
)

//go:embed welcome.txt
var welcomeText string

// welcome prints what to paste to use the server.
func (s *Server) welcome(site site, token string, link *signin.Link) {
	facts := struct {
		URL, Host, DataDir, MasterKey, CA, Token, Link string
		Chosen, Plain, AgentOff                        bool
	}{
		URL: site.url.String(), Host: strings.TrimSuffix(site.url.Host, ":443"), MasterKey: s.masterKey(), Token: token,
		Chosen: s.AdminToken != "", Plain: site.url.Scheme == "http", AgentOff: s.slots(site) == 0 && s.AgentPool == "",
	}
	if s.DatabaseURL == "" && s.BlobURL == "" {
		facts.DataDir = s.DataDir
	}
	if link != nil {
		facts.Link = facts.URL + link.Path
	}
	if s.caFile() != "" {
		facts.CA = shell.Quote(s.caFile())
	}
	if err := template.Must(template.New("").Parse(welcomeText)).Execute(s.Welcome, facts); err != nil {
		s.Log.Error("the welcome could not be printed", "error", err)
	}
}

// minAdminToken is the length below which a token can be guessed.
const minAdminToken = 16

// warn points out settings that work, but are likely a slip.
func (s *Server) warn(ctx context.Context) {
	if beside, _ := fs.Glob(os.DirFS(filepath.Dir(s.DataDir)), "*.tf"); len(beside) > 0 {
		s.Log.WarnContext(ctx, "the data directory lies in a configuration, and the CLIs would upload it with its keys: move it with --data-dir", "data-dir", s.DataDir)
	}
	if s.DatabaseURL != "" && exists(s.sqlitePath()) {
		s.Log.WarnContext(ctx, "the data directory has a SQLite database, which is not used and is not copied to PostgreSQL", "data-dir", s.DataDir)
	}
	if s.AdminToken != "" && len(s.AdminToken) < minAdminToken {
		s.Log.WarnContext(ctx, "the administrator's token is short enough to guess: make one with `openssl rand -hex 24`")
	}
}
