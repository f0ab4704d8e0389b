package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/headland-iac/headland/internal/enginezip"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/provider"
)

// Artifact is an archive that the mirror holds.
type Artifact struct {
	Identity
	Kind         string        `json:"kind"`
	Name         string        `json:"name"`
	Version      string        `json:"version"`
	Platform     string        `json:"platform"`
	Size         int64         `json:"size"`
	Hashes       []string      `json:"hashes"`
	Program      string        `json:"program-sha256,omitempty"`
	Origin       string        `json:"origin"`
	SigningKeyID string        `json:"signing-key-id,omitempty"`
	CreatedAt    time.Time     `json:"created-at"`
	UsedBy       []ArtifactUse `json:"used-by"`
}

// ArtifactUse is the last time that a run of a workspace was given an artifact.
type ArtifactUse struct {
	Organization string    `json:"organization"`
	Workspace    string    `json:"workspace"`
	WorkspaceID  string    `json:"workspace-id"`
	UsedAt       time.Time `json:"last-used-at"`
}

// Artifacts returns what the mirror holds under names that contain search.
func (c *Client) Artifacts(ctx context.Context, search string) ([]Artifact, error) {
	return list[Artifact](ctx, c, "mirror/artifacts", url.Values{"q": {search}}, 0)
}

// ImportProvider gives the mirror a package's archive.
func (c *Client) ImportProvider(ctx context.Context, p provider.Package, archive *io.SectionReader) (Artifact, error) {
	return one[Artifact](c.send(ctx, http.MethodPut, path.Join("admin/mirror/providers", p.Source.String(), p.Version, p.Platform), archive))
}

// ImportModule gives the mirror a module's tar.gz. subdir is the module's directory in it, or "".
func (c *Client) ImportModule(ctx context.Context, p module.Package, subdir string, archive *io.SectionReader) (Artifact, error) {
	route := path.Join("admin/mirror/modules", p.Source.String(), p.Version) + "?" + url.Values{"subdirectory": {subdir}}.Encode()
	return one[Artifact](c.send(ctx, http.MethodPut, route, archive))
}

// ImportEngine gives the mirror a build, as a zip or the bare program.
func (c *Client) ImportEngine(ctx context.Context, p enginezip.Package, content *io.SectionReader) (Artifact, error) {
	return one[Artifact](c.send(ctx, http.MethodPut, path.Join("admin/mirror/engines", string(p.Engine), p.Version, p.Platform), content))
}

// RemoveArtifact takes an archive out of the mirror.
func (c *Client) RemoveArtifact(ctx context.Context, id string) error {
	return c.remove(ctx, "admin/mirror/artifacts/"+id)
}

// MirrorProblem is why the mirror last failed to supply something.
type MirrorProblem struct {
	Identity
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	Message    string    `json:"message"`
	OccurredAt time.Time `json:"occurred-at"`
}

// MirrorProblems returns the mirror's problems, newest first.
func (c *Client) MirrorProblems(ctx context.Context) ([]MirrorProblem, error) {
	return list[MirrorProblem](ctx, c, "mirror/problems", nil, 0)
}
