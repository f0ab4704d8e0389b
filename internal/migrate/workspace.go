package migrate

import (
	"context"
	"fmt"
	"io"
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
	if r.placed.ID != "" && len(t.held) == 0 && len(t.source) > 0 {
		if destroysItself(r.placed) {
			return fmt.Errorf("%s/%s exists and is set to destroy its resources, so it gets no state: call off its auto-destroy, or use --prefix", m.Organization, r.placed.name())
		}
		r.note("it exists here with no state, and keeps the settings that it has")
	}
	if m.LockSource && !m.DryRun {
		if err := m.source.(Locker).Lock(ctx, r.Name); err != nil {
			return fmt.Errorf("locking the source: %w", err)
		}
		defer func() {
			if err != nil {
				r.note("it stays locked at the source")
			}
		}()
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
	if !destroysItself(r.placed) {
		return nil
	}
	r.note("its project here destroys idle workspaces, and this one is exempted: set inherits-project-auto-destroy to include it")
	return change(ctx, m, http.MethodPatch, "workspaces/"+r.placed.ID, resource{Attributes: Settings{"inherits-project-auto-destroy": encode(false)}})
}

func destroysItself(w resource) bool {
	return len(w.Attributes.pick("auto-destroy-at", "auto-destroy-activity-duration")) > 0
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
