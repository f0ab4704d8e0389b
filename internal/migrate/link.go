package migrate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// link ties a workspace to others, and last to its repository, which may start runs.
// arrived has the identifiers of this migration's workspaces, and "" for those that failed.
func (m *migration) link(ctx context.Context, r *Result, arrived map[string]string) error {
	at := "workspaces/" + r.placed.ID
	each := func(what string, names []string, tie func(id string) error) error {
		for _, name := range names {
			id, taken := arrived[name]
			if !taken {
				earlier, err := m.findWorkspace(ctx, name)
				if err != nil {
					return err
				}
				id = earlier.ID
			}
			if id == "" {
				r.note("%s %s is left out until both are migrated", what, name)
			} else if err := tie(id); err != nil {
				return fmt.Errorf("%s %s: %w", what, name, err)
			}
		}
		return nil
	}
	triggers := &collection{m: m, kind: "run trigger", path: at + "/run-triggers", filter: "?filter%5Brun-trigger%5D%5Btype%5D=inbound", identity: byRelation("sourceable")}
	err := each("the run trigger from", r.workspace.TriggeredBy, func(id string) error {
		_, err := triggers.ensure(ctx, resource{Relationships: relations{}.set("sourceable", id)})
		return err
	})
	if err != nil {
		return err
	}
	err = each("sharing state with", r.workspace.Consumers, func(id string) error {
		return change(ctx, m, http.MethodPost, at+"/relationships/remote-state-consumers", []resource{{ID: id}})
	})
	if err != nil {
		return err
	}
	if err := m.checkCurrent(ctx, r); err != nil {
		return err
	}
	return m.follow(ctx, r)
}

// follow starts no run, since nobody has yet seen a plan of the workspace here.
func (m *migration) follow(ctx context.Context, r *Result) error {
	repository := r.workspace.Repository
	if repository == nil {
		return nil
	}
	key, name := gitHolder+repository.Connection, repository.Settings.text("identifier")
	token, known := m.Secrets.take(key)
	switch {
	case setting[Settings](r.placed.Attributes, "vcs-repo") != nil:
		return nil
	case !known:
		m.report.need(key, "the ot-... identifier of a Git connection here")
		r.note("it does not follow %s until %s is given", name, key)
		return nil
	case m.lacksInputs(r):
		r.note("it does not follow %s until it has all of its variables, since a commit would start a run without them", name)
		return nil
	case r.placed.related("current-run") != "":
		r.note("it has had a run here, so following %s would start another at once: connect it in its settings", name)
		return nil
	}
	settings := Settings{"oauth-token-id": encode(token)}
	maps.Copy(settings, repository.Settings)
	linked := resource{Attributes: Settings{"vcs-repo": encode(settings), "queue-all-runs": encode(false)}}
	if err := change(ctx, m, http.MethodPatch, "workspaces/"+r.placed.ID, linked); err != nil {
		return fmt.Errorf("following %s: %w", name, err)
	}
	if !m.LockSource {
		r.note("it follows %s, and a commit starts a run at both ends: disconnect or lock the source", name)
	}
	return nil
}

// lacksInputs reports whether a run would go without a secret or a variable set that it has at the source.
func (m *migration) lacksInputs(r *Result) bool {
	return m.report.lacks(workspaceHolder+r.Name) || slices.ContainsFunc(m.partialSets, func(s VariableSet) bool {
		return setting[bool](s.Settings, "global") || slices.Contains(s.Projects, r.workspace.Project) || slices.Contains(s.Workspaces, r.Name)
	})
}
