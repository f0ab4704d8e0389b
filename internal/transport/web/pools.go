package web

import (
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/shell"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func showPools(v *visit) error {
	list, err := v.Fleet.Pools(v.ctx, v.caller, v.org.Name, fleet.PoolFilter{}, v.page())
	if err != nil {
		return err
	}
	return v.show(poolsPage(v, list))
}

func createPool(v *visit) (result, error) {
	p, err := v.Fleet.CreatePool(v.ctx, v.caller, v.org.Name, settings[fleet.PoolSettings](v))
	if err != nil {
		return result{}, err
	}
	return result{to: v.settingsURL("agent-pools", p.ID), notice: "The pool is created. Make a token to start its first agent."}, nil
}

type poolDetails struct {
	*fleet.Pool
	agents            []fleet.Agent
	tokens            []identity.Token
	projects          []ui.Option
	allowed, excluded workspaceChoice
}

func showPool(v *visit) (err error) {
	var p poolDetails
	if p.Pool, err = v.Fleet.Pool(v.ctx, v.caller, v.id()); err != nil {
		return err
	}
	if p.agents, err = items(v.Fleet.Agents(v.ctx, v.caller, p.ID, 0, everything)); err != nil {
		return err
	}
	if v.can(access.ManageAgents) {
		var failed [4]error
		p.tokens, failed[0] = items(v.Fleet.Tokens(v.ctx, v.caller, p.ID, everything))
		p.projects, failed[1] = v.projectOptions()
		p.allowed, failed[2] = v.workspaceChoice(p.Rules.AllowedWorkspaces)
		p.excluded, failed[3] = v.workspaceChoice(p.Rules.ExcludedWorkspaces)
		err = errs.First(failed[:]...)
	}
	if err := errs.First(err, v.belongs("agent pool", p.OrganizationID)); err != nil {
		return err
	}
	return v.show(poolPage(v, p))
}

func updatePool(v *visit) (result, error) {
	now, err := v.Fleet.Pool(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	s := settings[fleet.PoolSettings](v)
	s.AllowedProjects = rechosen(v, "allowed-projects", now.Rules.AllowedProjects)
	if s.AllowedWorkspaces, err = v.chosenWorkspaces("allowed-workspaces", now.Rules.AllowedWorkspaces); err != nil {
		return result{}, err
	}
	if s.ExcludedWorkspaces, err = v.chosenWorkspaces("excluded-workspaces", now.Rules.ExcludedWorkspaces); err != nil {
		return result{}, err
	}
	_, err = v.Fleet.UpdatePool(v.ctx, v.caller, v.id(), s)
	return result{to: v.settingsURL("agent-pools", v.id()), notice: "The pool is saved."}, err
}

func deletePool(v *visit) (result, error) {
	return result{to: v.settingsURL("agent-pools"), notice: "The pool is deleted."}, v.Fleet.DeletePool(v.ctx, v.caller, v.id())
}

func forgetAgent(v *visit) (result, error) {
	return result{to: v.settingsURL("agent-pools", v.id()), notice: "The agent is forgotten."}, v.Fleet.DeleteAgent(v.ctx, v.caller, v.path("agent"))
}

func createPoolToken(v *visit) (result, error) {
	token, err := v.Fleet.CreateToken(v.ctx, v.caller, v.id(), v.tokenOptions())
	if err != nil {
		return result{}, err
	}
	secret := &ui.Secret{
		Title: "The pool's new token", Value: token.Secret, Advice: "Start an agent on a machine that has tofu or terraform, and can reach your infrastructure.",
		Command: "TFC_ADDRESS=" + shell.Quote(v.site()) + " \\\nTFC_AGENT_TOKEN=" + token.Secret + " \\\nheadland agent",
	}
	if v.CAFile != "" {
		secret.Advice, secret.Command = secret.Advice+" It needs this server's certificate authority, which is below.", secret.Command+" --ca-file "+caName
	}
	return result{secret: secret}, nil
}
