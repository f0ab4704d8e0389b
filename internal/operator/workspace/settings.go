package workspace

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// configure gives the workspace all but its variables and its configuration, once for each generation.
func (p *pass) configure(ctx context.Context) error {
	if p.progress.ConfiguredGeneration == p.object.Generation {
		return nil
	}
	for _, step := range []func(context.Context) error{p.evict, p.update, p.assignSSHKey, p.setTriggers, p.setNotifications} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	p.progress.ConfiguredGeneration = p.object.Generation
	return nil
}

func (p *pass) slug(name string) client.Slug {
	return client.Slug{Organization: p.object.Spec.Organization, Name: name}
}

func (p *pass) settings(ctx context.Context) (client.WorkspaceSettings, error) {
	spec := p.object.Spec
	s := client.WorkspaceSettings{EngineVersion: new(cmp.Or(spec.TerraformVersion, agentproto.Latest)), PoolID: spec.AgentPoolID}
	if spec.Engine != "" {
		s.Engine = &spec.Engine
	}
	if spec.ManualApproval != nil {
		s.AutoApply = new(!*spec.ManualApproval)
		s.AutoApplyTriggered = s.AutoApply
	}
	if spec.Project != "" {
		project, err := p.server.Project(ctx, p.slug(spec.Project))
		if s.ProjectID = project.ID; err != nil {
			return s, err
		}
	}
	if spec.AgentPoolName != "" && s.PoolID == "" {
		pool, err := p.server.Pool(ctx, p.slug(spec.AgentPoolName))
		if s.PoolID = pool.ID; err != nil {
			return s, notYet(err)
		}
	}
	if s.PoolID != "" {
		s.Mode = new("agent")
	} else if p.workspace.PoolID != "" {
		s.Overwrites = &client.Overwrites{} // back to the project's or the organization's
	}
	if vcs := spec.VCS; vcs != nil {
		s.Repository = &client.RepositorySettings{Identifier: vcs.RepoIdentifier, TokenID: vcs.TokenID, Branch: &vcs.Branch, Submodules: &vcs.IngressSubmodules}
	} else if p.workspace.Repository != nil {
		s.Repository = new(client.RepositorySettings)
	}
	return s, nil
}

// notYet is for what another manifest of the same batch may be about to make.
func notYet(err error) error {
	if client.Refused(err, http.StatusNotFound) {
		return &condition.Outcome{Reason: dependencyMissing, Message: fmt.Sprintf("Waiting, since %v.", err), Failed: true}
	}
	return err
}

func (p *pass) update(ctx context.Context) error {
	settings, err := p.settings(ctx)
	if err != nil {
		return err
	}
	if settings.Engine != nil && *settings.Engine != string(p.workspace.Engine) && p.workspace.StateID != "" {
		return condition.Stall("EngineChange", "The workspace has state from %s, which %s may not be able to hand back. To go ahead, confirm it with "+
			"`headland workspace update %s --engine %s --confirm-engine-change`.", p.workspace.Engine, *settings.Engine, p.workspace.Slug(), *settings.Engine)
	}
	p.workspace, err = p.server.UpdateWorkspace(ctx, p.workspace.ID, settings)
	return err
}

func (p *pass) assignSSHKey(ctx context.Context) error {
	wanted := p.object.Spec.SSHKeyID
	if wanted != "" && wanted != p.workspace.SSHKeyID {
		keys, err := p.server.SSHKeys(ctx, p.object.Spec.Organization)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(keys, func(key client.Named) bool { return key.ID == wanted || key.Name == wanted })
		if i < 0 {
			return condition.Stall(condition.Refused, "The organization %s has no SSH key %q.", p.object.Spec.Organization, wanted)
		}
		wanted = keys[i].ID
	}
	if wanted == p.workspace.SSHKeyID {
		return nil
	}
	return p.server.AssignSSHKey(ctx, p.workspace.ID, wanted)
}

func (p *pass) setTriggers(ctx context.Context) error {
	existing, err := p.server.Triggers(ctx, p.workspace.ID)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, trigger := range p.object.Spec.RunTriggers {
		wanted[strings.ToLower(trigger.SourceableName)] = true
	}
	for _, trigger := range existing {
		if source := strings.ToLower(trigger.Source); wanted[source] {
			delete(wanted, source)
		} else if err := p.server.RemoveTrigger(ctx, trigger.ID); err != nil {
			return err
		}
	}
	for name := range wanted {
		source, err := p.server.Workspace(ctx, p.slug(name))
		if err != nil {
			return notYet(err)
		}
		if err := p.server.AddTrigger(ctx, p.workspace.ID, source.ID); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) setNotifications(ctx context.Context) error {
	existing, err := p.server.Notifications(ctx, p.workspace.ID)
	if err != nil {
		return err
	}
	wanted := p.object.Spec.Notifications
	ids := make([]string, len(wanted))
	for _, e := range existing {
		if i := slices.IndexFunc(wanted, func(n api.Notification) bool { return n.Name == e.Name && n.Type == e.Destination }); i >= 0 && ids[i] == "" {
			ids[i] = e.ID
		} else if err := p.server.RemoveNotification(ctx, e.ID); err != nil {
			return err
		}
	}
	for i, n := range wanted {
		err := p.server.SaveNotification(ctx, p.workspace.ID, client.Notification{
			Identity: client.Identity{ID: ids[i]}, Name: n.Name, Destination: n.Type, Enabled: n.Enabled,
			URL: n.URL, Token: n.Token, Triggers: n.Triggers, Addresses: n.Recipients, UserIDs: n.Users,
		})
		if err != nil {
			return fmt.Errorf("the notification %q: %w", n.Name, err)
		}
	}
	return nil
}
