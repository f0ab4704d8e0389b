package tfeapi

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// This file has the module registry protocol, which the mirror speaks in the place of other hosts.

var readMirroredModule = grant{"mirrored-module", time.Hour}

// moduleSubject names a version, and the workspace whose run asks for it, if one does.
func moduleSubject(p module.Package, workspaceID string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(p.String() + " " + workspaceID))
}

func parseModuleSubject(subject string) (p module.Package, workspaceID string, err error) {
	text, _ := base64.RawURLEncoding.DecodeString(subject) // it was signed
	source, rest, _ := strings.Cut(string(text), " ")
	version, workspaceID, _ := strings.Cut(rest, " ")
	p, err = module.ParsePackage(source, version)
	return p, workspaceID, err
}

func (c *call) moduleSource() string {
	return strings.Join([]string{c.r.PathValue("host"), c.r.PathValue("namespace"), c.r.PathValue("name"), c.r.PathValue("system")}, "/")
}

func (a *API) listMirroredModuleVersions(c *call) error {
	source, err := module.ParseSource(c.moduleSource())
	if err != nil {
		return err
	}
	versions, err := a.Mirror.ModuleVersions(c.ctx, source, c.query.Get("constraint"))
	if err != nil {
		return err
	}
	return offerVersions(c, source.String(), versions)
}

func (a *API) locateMirroredModule(c *call) error {
	p, err := module.ParsePackage(c.moduleSource(), c.r.PathValue("version"))
	if err != nil {
		return err
	}
	subdir, err := a.Mirror.LocateModule(c.ctx, p)
	if err != nil {
		return err
	}
	var workspaceID string
	if c.caller.Run != nil {
		workspaceID = c.caller.Run.WorkspaceID
	}
	location := url.URL{Path: c.downloadURL(readMirroredModule, moduleSubject(p, workspaceID), "module.tar.gz")}
	if subdir != "" {
		location.Path += "//" + subdir
	}
	c.w.Header().Set("X-Terraform-Get", location.String())
	return c.done(http.StatusNoContent, nil)
}

func (a *API) downloadMirroredModule(c *call) error {
	p, workspaceID, err := parseModuleSubject(c.id())
	if err != nil {
		return err
	}
	artifact, archive, err := a.Mirror.OpenModule(c.ctx, p, workspaceID)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Length", strconv.FormatInt(artifact.Size, 10))
	return edge.Stream(c.w, "application/gzip", archive)
}

func (a *API) importModule(c *call) error {
	p, err := module.ParsePackage(c.moduleSource(), c.r.PathValue("version"))
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderArtifact)(a.Mirror.ImportModule(c.ctx, c.caller, p, c.query.Get("subdirectory"), edge.Body(c.r)))
}
