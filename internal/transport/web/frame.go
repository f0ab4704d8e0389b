package web

import (
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// locate loads the organization and the workspace that the path names.
func (v *visit) locate() error {
	if v.path("org") == "" {
		return nil
	}
	o, err := v.Organizations.Get(v.ctx, v.caller, v.path("org"))
	if err != nil {
		return err
	}
	if v.org = o; v.path("ws") == "" {
		return nil
	}
	workspaceID, err := v.Workspaces.Resolve(v.ctx, v.caller, o.Name, v.path("ws"))
	if err == nil {
		v.ws, err = v.Workspaces.Get(v.ctx, v.caller, workspaceID)
	}
	return err
}

// belongs refuses to show something under the path of another owner than its own.
func (v *visit) belongs(noun, ownerID string) error {
	if ownerID == v.org.ID || v.ws != nil && ownerID == v.ws.ID {
		return nil
	}
	return errs.Missing(noun, v.id())
}

// can reports whether the caller has a permission where the page is. It only
// decides what to offer: the control layer checks again.
func (v *visit) can(p access.Permission) bool {
	if v.ws != nil {
		return v.caller.Can(p, v.ws.Scope())
	}
	return v.caller.Can(p, v.org.Scope())
}

// Names and identifiers need no escaping in a path.

func join(base string, parts []string) string {
	return strings.Join(append([]string{base}, parts...), "/")
}

func orgURL(name string, parts ...string) string { return join("/app/"+name, parts) }

func (v *visit) orgURL(parts ...string) string { return orgURL(v.org.Name, parts...) }

func (v *visit) settingsURL(parts ...string) string { return join(v.orgURL("settings"), parts) }

func (v *visit) workspaceURL(name string) string { return permalink.Workspace(v.org.Name, name) }

func (v *visit) wsURL(parts ...string) string { return join(v.workspaceURL(v.ws.Name), parts) }

func (v *visit) runURL(workspace, runID string, parts ...string) string {
	return join(permalink.Run(v.org.Name, workspace, runID), parts)
}

// entry is a link of a menu, for those who may follow it.
type entry struct {
	label, url string
	offered    bool
}

// menu marks as current the entry that is nearest above a path.
func menu(path string, entries ...entry) []ui.Link {
	var links []ui.Link
	nearest := -1
	for _, e := range entries {
		if !e.offered {
			continue
		}
		if strings.HasPrefix(strings.ToLower(path)+"/", strings.ToLower(e.url)+"/") && (nearest < 0 || len(e.url) > len(links[nearest].URL)) {
			nearest = len(links)
		}
		links = append(links, ui.Link{Label: e.label, URL: e.url})
	}
	if nearest >= 0 {
		links[nearest].Current = true
	}
	return links
}

func (v *visit) frame(title string) ui.Frame {
	f := ui.Frame{Title: title}
	if v.caller == nil {
		return f
	}
	path := v.r.URL.Path
	site := menu(path, entry{"Organizations", "/organizations", true}, entry{"Account", "/account", true}, entry{"Mirror", "/mirror", true},
		entry{"Users", "/admin/users", v.caller.SiteAdmin}, entry{"Workload identity", issuerPath, v.caller.SiteAdmin},
		entry{"Site audit trail", "/admin/audit", v.caller.SiteAdmin})
	f.User, f.Menu, f.Sections = v.caller.Name, site, site
	if v.org == nil {
		return f
	}
	if v.ws != nil {
		path = v.wsURL()
	} else if strings.HasSuffix(path, "/new-workspace") {
		path = v.orgURL("workspaces")
	}
	f.Organization, f.Sections = v.org.Name, menu(path, entry{"Home", v.orgURL(), true}, entry{"Workspaces", v.orgURL("workspaces"), true},
		entry{"Runs", v.orgURL("runs"), true}, entry{"Rollouts", v.orgURL("rollouts"), true}, entry{"Registry", v.orgURL("registry"), true},
		entry{"Settings", v.settingsURL(), true})
	return f
}

func (v *visit) settingsMenu() []ui.Link {
	return menu(v.r.URL.Path,
		entry{"General", v.settingsURL(), true},
		entry{"Projects", v.settingsURL("projects"), true},
		entry{"Members", v.settingsURL("members"), true},
		entry{"Teams", v.settingsURL("teams"), true},
		entry{"Variable sets", v.settingsURL("variable-sets"), true},
		entry{"Policies", v.settingsURL("policies"), true},
		entry{"Agent pools", v.settingsURL("agent-pools"), true},
		entry{"Connections", v.infrastructureURL(), true},
		entry{"Git connections", v.settingsURL("connections"), true},
		entry{"SSH keys", v.settingsURL("ssh-keys"), true},
		entry{"API tokens", v.settingsURL("api"), v.can(access.ManageOrganization)},
		entry{"Audit trail", v.settingsURL("audit"), v.can(access.ReadAudit)},
	)
}

func (v *visit) workspaceTabs() []ui.Link {
	return menu(v.r.URL.Path,
		entry{"Overview", v.wsURL(), true},
		entry{"Runs", v.wsURL("runs"), true},
		entry{"Drift", v.wsURL("drift"), v.runsRemotely()},
		entry{"State", v.wsURL("state"), v.can(access.ReadState)},
		entry{"Graph", v.wsURL("graph"), v.can(access.ReadState)},
		entry{"Variables", v.wsURL("variables"), v.can(access.ReadVariables)},
		entry{"Settings", v.wsURL("settings"), v.can(access.ManageWorkspace)},
	)
}

func (v *visit) workspaceSettingsMenu() []ui.Link {
	return menu(v.r.URL.Path,
		entry{"General", v.wsURL("settings"), true},
		entry{"Git", v.wsURL("settings", "git"), true},
		entry{"Connections", v.wsURL("settings", "infrastructure"), true},
		entry{"Team access", v.wsURL("settings", "access"), true},
		entry{"Notifications", v.wsURL("settings", "notifications"), true},
		entry{"Triggers and sharing", v.wsURL("settings", "triggers"), true},
		entry{"Destroy or delete", v.wsURL("settings", "destruction"), true},
	)
}
