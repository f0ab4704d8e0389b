package server

import (
	_ "embed"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/headland-iac/headland/internal/platform/certs"
)

//go:embed welcome.txt
var welcomeText string

// welcome prints what to paste to use the server. token is set only if it was
// generated just now.
func (s *Server) welcome(site site, token string) {
	facts := struct {
		URL, Host, DataDir, MasterKey, CA, Token string
		Chosen, Plain, AgentOff                  bool
	}{
		URL: site.url.String(), Host: strings.TrimSuffix(site.url.Host, ":443"), DataDir: s.DataDir, MasterKey: s.masterKey(), Token: token,
		Chosen: s.AdminToken != "", Plain: site.url.Scheme == "http", AgentOff: s.slots(site) == 0,
	}
	if !s.PlainHTTP && s.TLSCert == "" {
		facts.CA = shellQuote(filepath.Join(s.tlsDir(), certs.CAFile))
	}
	if err := template.Must(template.New("").Parse(welcomeText)).Execute(s.Welcome, facts); err != nil {
		s.Log.Error("the welcome could not be printed", "error", err)
	}
}

func shellQuote(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
