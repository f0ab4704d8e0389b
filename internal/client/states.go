package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/headland-iac/headland/internal/statefile"
)

// StateVersion is one version of a workspace's state.
type StateVersion struct {
	Identity
	Serial      int64     `json:"serial"`
	Status      string    `json:"status"`
	Lineage     string    `json:"lineage"`
	Size        int64     `json:"size"`
	Encrypted   bool      `json:"encrypted"`
	CreatedAt   time.Time `json:"created-at"`
	WorkspaceID string    `json:"workspace-id"`
	RunID       string    `json:"run-id"`
	CreatedByID string    `json:"created-by-id"`
}

func (v *StateVersion) link(id string, r relationships) {
	v.ID, v.WorkspaceID, v.RunID, v.CreatedByID = id, r.id("workspace"), r.id("run"), r.id("created-by")
}

// StateVersions returns a workspace's newest versions, or with a limit of 0 all.
func (c *Client) StateVersions(ctx context.Context, workspaceID string, limit int) ([]StateVersion, error) {
	return list[StateVersion](ctx, c, "workspaces/"+workspaceID+"/state-versions", nil, limit)
}

// StateVersion returns a version.
func (c *Client) StateVersion(ctx context.Context, id string) (StateVersion, error) {
	return get[StateVersion](ctx, c, "state-versions/"+url.PathEscape(id))
}

// DownloadState streams a version's file to w.
func (c *Client) DownloadState(ctx context.Context, id string, w io.Writer) error {
	file, err := c.open(ctx, http.MethodGet, "state-versions/"+id+"/download", nil)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// RollBack makes a copy of a version the state of a workspace whose lock the caller holds.
func (c *Client) RollBack(ctx context.Context, workspaceID, versionID string) (StateVersion, error) {
	request := body(struct{}{}, relationships{"rollback-state-version": relate(versionID)})
	return one[StateVersion](c.send(ctx, http.MethodPatch, "workspaces/"+workspaceID+"/state-versions", request))
}

// StateDiff is what changed between two versions. It holds no sensitive value.
type StateDiff struct {
	Identity `json:"-"`
	// FromSerial is nil for a workspace's first version.
	FromSerial *int64             `json:"from-serial"`
	ToSerial   int64              `json:"to-serial"`
	Resources  []statefile.Change `json:"resources"`
	Outputs    []statefile.Change `json:"outputs"`
	Truncated  bool               `json:"truncated"`
}

// StateDiff compares two versions, or with no fromID one with that before it.
func (c *Client) StateDiff(ctx context.Context, fromID, toID string) (StateDiff, error) {
	return get[StateDiff](ctx, c, "state-versions/"+toID+"/diff?from="+fromID)
}
