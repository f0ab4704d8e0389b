package tfeapi

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/enginezip"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// A CLI asks for an archive as soon as it has the URL.
var readMirroredProvider = grant{"mirrored-provider", time.Hour}

// packageSubject names a package without the dots and slashes that a signed URL cannot have.
func packageSubject(p provider.Package) string {
	return base64.RawURLEncoding.EncodeToString([]byte(p.Source.String() + " " + p.Version + " " + p.Platform))
}

func parsePackageSubject(subject string) (provider.Package, error) {
	text, _ := base64.RawURLEncoding.DecodeString(subject) // it was signed
	source, rest, _ := strings.Cut(string(text), " ")
	version, platform, _ := strings.Cut(rest, " ")
	return provider.ParsePackage(source, version, platform)
}

func (c *call) providerSource() string {
	return c.r.PathValue("host") + "/" + c.r.PathValue("namespace") + "/" + c.r.PathValue("type")
}

// mirrorDocument is an answer in the network mirror protocol.
type mirrorDocument struct {
	Versions map[string]struct{}      `json:"versions,omitzero"`
	Archives map[string]mirrorArchive `json:"archives,omitzero"`
}

type mirrorArchive struct {
	URL    string   `json:"url"`
	Hashes []string `json:"hashes"`
}

func (d mirrorDocument) write(w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(d)
}

func (a *API) listMirroredVersions(c *call) error {
	source, err := provider.ParseSource(c.providerSource())
	if err != nil {
		return err
	}
	versions, err := a.Mirror.ProviderVersions(c.ctx, c.caller, source)
	if err != nil {
		return err
	}
	document := mirrorDocument{Versions: map[string]struct{}{}}
	for _, version := range versions {
		document.Versions[version] = struct{}{}
	}
	return document.write(c.w)
}

func (a *API) listMirroredArchives(c *call) error {
	source, err := provider.ParseSource(c.providerSource())
	if err != nil {
		return err
	}
	version, ok := strings.CutSuffix(c.r.PathValue("file"), ".json")
	if !ok {
		return errs.New(errs.NotFound, "a provider has index.json and VERSION.json, not %.80q", version)
	}
	platforms, err := a.Mirror.ProviderPlatforms(c.ctx, c.caller, source, version)
	if err != nil {
		return err
	}
	document := mirrorDocument{Archives: map[string]mirrorArchive{}}
	for platform, hashes := range platforms {
		subject := packageSubject(provider.Package{Source: source, Version: version, Platform: platform})
		document.Archives[platform] = mirrorArchive{c.sign(readMirroredProvider, subject), hashes}
	}
	return document.write(c.w)
}

func (a *API) downloadMirroredProvider(c *call) error {
	p, err := parsePackageSubject(c.id())
	if err != nil {
		return err
	}
	artifact, archive, err := a.Mirror.OpenProvider(c.ctx, p)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Length", strconv.FormatInt(artifact.Size, 10))
	return edge.Stream(c.w, "application/zip", archive)
}

func (a *API) importProvider(c *call) error {
	p, err := provider.ParsePackage(c.providerSource(), c.r.PathValue("version"), c.r.PathValue("platform"))
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderArtifact)(a.Mirror.ImportProvider(c.ctx, c.caller, p, edge.Body(c.r)))
}

func (a *API) importEngine(c *call) error {
	p, err := enginezip.ParsePackage(c.r.PathValue("engine"), c.r.PathValue("version"), c.r.PathValue("platform"))
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderArtifact)(a.Mirror.ImportEngine(c.ctx, c.caller, p, edge.Body(c.r)))
}

func renderArtifact(a *mirror.Artifact) jsonapi.Resource {
	type use struct {
		Organization string  `json:"organization"`
		Workspace    string  `json:"workspace"`
		WorkspaceID  string  `json:"workspace-id"`
		UsedAt       db.Time `json:"last-used-at"`
	}
	uses := make([]use, len(a.Uses))
	for i, u := range a.Uses {
		uses[i] = use{u.Organization, u.Workspace, u.WorkspaceID, u.UsedAt}
	}
	return jsonapi.New("mirror-artifacts", a.ID, struct {
		Kind         mirror.Kind   `json:"kind"`
		Name         string        `json:"name"`
		Version      string        `json:"version"`
		Platform     string        `json:"platform"`
		Size         int64         `json:"size"`
		Hashes       []string      `json:"hashes"`
		Program      string        `json:"program-sha256,omitempty"`
		Origin       mirror.Origin `json:"origin"`
		SigningKeyID *string       `json:"signing-key-id"`
		CreatedAt    db.Time       `json:"created-at"`
		UsedBy       []use         `json:"used-by"`
	}{a.Kind, a.Name, a.Version, a.Platform, a.Size, a.Hashes(), a.Program, a.Origin, orNull(a.SigningKeyID), a.CreatedAt, uses}, nil)
}

func (a *API) listArtifacts(c *call) error {
	return answerPage(c, renderArtifact, func(page db.Page) (db.List[mirror.Artifact], error) {
		return a.Mirror.List(c.ctx, c.caller, c.query.Get("q"), page)
	})
}

func (a *API) removeArtifact(c *call) error {
	return c.done(http.StatusNoContent, a.Mirror.Remove(c.ctx, c.caller, c.id()))
}

func renderMirrorProblem(p *mirror.Problem) jsonapi.Resource {
	return jsonapi.New("mirror-problems", p.ID, struct {
		Kind       mirror.Kind `json:"kind"`
		Name       string      `json:"name"`
		Message    string      `json:"message"`
		OccurredAt db.Time     `json:"occurred-at"`
	}{p.Kind, p.Name, p.Message, p.OccurredAt}, nil)
}

func (a *API) listMirrorProblems(c *call) error {
	return answerAll(c, renderMirrorProblem)(a.Mirror.Problems(c.ctx, c.caller))
}
