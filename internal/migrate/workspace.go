package migrate

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
)

// copyWorkspace compares states first, so that a workspace which is something else
// under the same name is not touched at all.
func (m *migration) copyWorkspace(ctx context.Context, r *Result) (err error) {
	if r.workspace, err = m.source.Workspace(ctx, r.Name); err != nil {
		return err
	}
	r.Notes = append(r.Notes, r.workspace.Notes...)
	if r.placed, err = m.findWorkspace(ctx, r.Name); err != nil {
		return err
	}
	t := &transfer{migration: m, result: r}
	if err := t.compare(ctx); err != nil {
		return err
	}
	if m.LockSource && !m.DryRun {
		if err := m.source.(Locker).Lock(ctx, r.Name); err != nil {
			return fmt.Errorf("locking the source: %w", err)
		}
		if err := t.compare(ctx); err != nil {
			return err
		}
	}
	if r.Outcome = Present; r.placed.ID == "" || t.next < len(t.source) {
		r.Outcome = Copied
	}
	if r.placed.ID == "" {
		if err := m.createWorkspace(ctx, r); err != nil {
			return fmt.Errorf("creating it: %w", err)
		}
	}
	if err := t.copy(ctx); err != nil {
		return err
	}
	return m.furnish(ctx, r)
}

// findWorkspace returns what a workspace of the source is at the destination, or one with no ID.
func (m *migration) findWorkspace(ctx context.Context, name string) (resource, error) {
	w, err := m.to.get(ctx, m.to.within("workspaces/"+url.PathEscape(m.Prefix+name)))
	if refused(err, http.StatusNotFound) {
		return resource{}, nil
	}
	return w, err
}

func (m *migration) createWorkspace(ctx context.Context, r *Result) (err error) {
	w := r.workspace
	wanted := withName(m.Prefix+r.Name, w.Settings)
	if w.Project != "" && m.projects[w.Project] == "" {
		return fmt.Errorf("its project %s was not copied", w.Project)
	}
	wanted.Relationships.set("project", m.projects[w.Project]).tag(w.Tags)
	if wanted.Attributes["engine"] == nil && m.Engine != "" {
		wanted.Attributes["engine"] = encode(m.Engine)
	}
	if w.Pool != "" {
		pool, err := m.ensureShared(ctx, m.pools, withName(w.Pool, nil))
		if err != nil {
			return fmt.Errorf("the agent pool %s: %w", w.Pool, err)
		}
		wanted.Attributes["agent-pool-id"] = encode(pool.ID)
	}
	if r.placed, err = m.create(ctx, m.to.within("workspaces"), wanted, r.note); err != nil {
		// If the answer to an earlier try was lost, this one was refused as a duplicate.
		if r.placed, _ = m.findWorkspace(ctx, r.Name); r.placed.ID == "" {
			return err
		}
	}
	m.report.count("workspace")
	return nil
}

func (m *migration) ensureShared(ctx context.Context, c *collection, wanted resource) (resource, error) {
	m.shared.Lock()
	defer m.shared.Unlock()
	return c.ensure(ctx, wanted)
}

// furnish adds what a workspace's runs need.
func (m *migration) furnish(ctx context.Context, r *Result) error {
	w, id := r.workspace, r.placed.ID
	if err := m.copyVariables(ctx, "workspaces/"+id+"/vars", workspaceHolder+r.Name, w.Variables, r.note); err != nil {
		return err
	}
	for _, setID := range m.sets[r.Name] {
		if err := change(ctx, m, http.MethodPost, "varsets/"+setID+"/relationships/workspaces", []resource{{ID: id}}); err != nil {
			return fmt.Errorf("applying a variable set: %w", err)
		}
	}
	if err := m.grant(ctx, "workspace", id, w.Access, r.note); err != nil {
		return err
	}
	if err := m.assignSSHKey(ctx, r); err != nil {
		return fmt.Errorf("the SSH key %s: %w", w.SSHKey, err)
	}
	if w.configuration != nil && r.placed.related("current-configuration-version") == "" && !m.DryRun {
		if err := m.copyConfiguration(ctx, r); err != nil {
			r.note("its configuration is not copied: %v", err)
		}
	}
	return nil
}

func (m *migration) assignSSHKey(ctx context.Context, r *Result) error {
	name := r.workspace.SSHKey
	if name == "" {
		return nil
	}
	value, known := m.Secrets.take(sshKeyHolder + name)
	if r.placed.related("ssh-key") != "" {
		return nil
	}
	m.shared.Lock()
	defer m.shared.Unlock()
	look := m.sshKeys.find
	if known {
		look = m.sshKeys.ensure
	}
	key, err := look(ctx, withName(name, Settings{"value": encode(value)}))
	if err != nil {
		return err
	} else if key.ID == "" {
		m.report.need(sshKeyHolder+name, sshKeyWanted)
		return nil
	}
	return change(ctx, m, http.MethodPatch, "workspaces/"+r.placed.ID+"/relationships/ssh-key", resource{Attributes: Settings{"id": encode(key.ID)}})
}

// copyConfiguration starts no run.
func (m *migration) copyConfiguration(ctx context.Context, r *Result) error {
	archive, err := fetch(ctx, r.workspace.configuration)
	if err != nil {
		return err
	}
	defer archive.Close()
	version, err := m.to.exchange(ctx, http.MethodPost, "workspaces/"+r.placed.ID+"/configuration-versions", body(resource{Attributes: Settings{"auto-queue-runs": encode(false)}}))
	if err != nil {
		return err
	}
	upload, err := url.Parse(version.Attributes.text("upload-url"))
	if err != nil {
		return err
	}
	return m.to.call(ctx, http.MethodPut, upload.RequestURI(), archive.reader(), func(io.Reader) error { return nil })
}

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
	return m.follow(ctx, r)
}

func (m *migration) follow(ctx context.Context, r *Result) error {
	repository := r.workspace.Repository
	if repository == nil {
		return nil
	}
	key := gitHolder + repository.Connection
	token, known := m.Secrets.take(key)
	switch {
	case setting[Settings](r.placed.Attributes, "vcs-repo") != nil:
		return nil
	case !known:
		m.report.need(key, "the ot-... identifier of a Git connection here")
		r.note("it does not follow %s until %s is given", repository.Settings.text("identifier"), key)
		return nil
	}
	settings := Settings{"oauth-token-id": encode(token)}
	maps.Copy(settings, repository.Settings)
	if err := change(ctx, m, http.MethodPatch, "workspaces/"+r.placed.ID, resource{Attributes: Settings{"vcs-repo": encode(settings)}}); err != nil {
		return fmt.Errorf("following %s: %w", settings.text("identifier"), err)
	}
	return nil
}
