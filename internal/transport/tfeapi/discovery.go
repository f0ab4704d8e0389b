package tfeapi

import (
	"encoding/json"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/signin"
)

// discover answers a CLI's first request, for where each service is.
func discover(c *call) error {
	type login struct {
		Client     string   `json:"client"`
		GrantTypes []string `json:"grant_types"`
		Authorize  string   `json:"authz"`
		Token      string   `json:"token"`
		Ports      [2]int   `json:"ports"`
	}
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(struct {
		// The cloud block, the remote backend (forced to run locally or not) and the
		// tfe provider each look for their own key.
		Cloud     string `json:"tfe.v2"`
		Remote    string `json:"tfe.v2.1"`
		State     string `json:"state.v2"`
		Provider  string `json:"tfe.v2.2"`
		Modules   string `json:"modules.v1"`
		Providers string `json:"providers.v1"`
		Login     login  `json:"login.v1"`
	}{basePath, basePath, basePath, basePath, basePath + agentproto.ModulesPath, basePath + agentproto.ProvidersPath, login{
		// The browser must go where its cookie is good, by whatever name the CLI came.
		signin.CLIClient, []string{"authz_code"}, c.link(signin.CLIAuthorizePath), signin.CLITokenPath, [2]int{signin.CLIFirstPort, signin.CLILastPort},
	}})
}
