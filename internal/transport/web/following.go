package web

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// source is how far someone has come in choosing a new workspace's repository.
type source struct {
	connections []vcs.Connection
	// through is nil for a workspace that is to have no repository.
	through *vcs.Connection
	// picking means that offered is shown, or else trouble, in place of the form.
	picking bool
	offered []forge.Repository
	trouble string
}

func (v *visit) source() (s source, err error) {
	if s.connections, err = v.VCS.List(v.ctx, v.caller, v.org.Name); err != nil {
		return s, err
	}
	tokenID := cmp.Or(v.field("oauth-token-id"), v.query.Get("connection"))
	i := slices.IndexFunc(s.connections, func(c vcs.Connection) bool { return c.TokenID == tokenID })
	if i < 0 {
		return s, nil
	}
	s.through = &s.connections[i]
	if s.picking = v.form == nil && !v.query.Has("repository") && s.through.Provider != vcs.Git; s.picking {
		s.offered, err = v.VCS.Offered(v.ctx, v.caller, s.through.ID, strings.TrimSpace(v.query.Get("q")))
		s.trouble, err = explanation(err)
	}
	return s, err
}

func (v *visit) sourceURL(c *vcs.Connection) string {
	return v.orgURL("new-workspace") + "?connection=" + c.TokenID
}

func (v *visit) sourceTabs(s source) []ui.Link {
	tabs := []ui.Link{{Label: "No repository", URL: v.orgURL("new-workspace"), Current: s.through == nil}}
	for i, c := range s.connections {
		tabs = append(tabs, ui.Link{Label: c.Name, URL: v.sourceURL(&c), Current: s.through == &s.connections[i]})
	}
	return tabs
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// suggestedName makes a workspace's name of a repository's.
func suggestedName(repository string) string {
	return notInName.ReplaceAllString(repository[strings.LastIndexByte(repository, '/')+1:], "-")
}

// repository reads the fields that name one. It disconnects if no connection is chosen.
func (v *visit) repository() *workspace.RepositorySettings {
	if v.field("oauth-token-id") == "" {
		return &workspace.RepositorySettings{}
	}
	s := settings[workspace.RepositorySettings](v)
	s.Identifier = new(v.field("vcs-repo"))
	return &s
}

func showFollowing(v *visit) error {
	all, err := v.VCS.List(v.ctx, v.caller, v.org.Name)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(c vcs.Connection) bool { return !c.Serves(v.ws.ProjectID) })
	return v.show(followingPage(v, all))
}

// The choices on a workspace's Git page.
const (
	followBranch = "branch"
	followTags   = "tags"

	watchModules  = "modules"
	watchPatterns = "patterns"
	watchPrefixes = "prefixes"
	watchAll      = "all"

	applyOnceApproved = "approved"
	applyAsReviewed   = "reviewed"
	applyAlways       = "always"
)

func followChoice(w *workspace.Workspace) string {
	if w.TagPattern != "" {
		return followTags
	}
	return followBranch
}

func watchChoice(w *workspace.Workspace) string {
	switch {
	case !w.FileTriggersEnabled:
		return watchAll
	case len(w.TriggerPatterns.V) > 0:
		return watchPatterns
	case len(w.TriggerPrefixes.V) > 0:
		return watchPrefixes
	default:
		return watchModules
	}
}

func applyChoice(w *workspace.Workspace) string {
	switch {
	case w.AutoApply:
		return applyAlways
	case w.ApplyAsReviewed:
		return applyAsReviewed
	default:
		return applyOnceApproved
	}
}

func updateFollowing(v *visit) (_ result, err error) {
	s, notice := workspace.Settings{Repository: v.repository()}, "The workspace follows no repository."
	if s.Repository.TokenID != nil {
		if s, err = v.followingSettings(); err != nil {
			return result{}, err
		}
		notice = "The settings are saved."
	}
	_, err = v.Workspaces.Update(v.ctx, v.caller, v.ws.ID, s)
	return result{to: v.wsURL("settings", "git"), notice: notice}, err
}

// followingSettings passes over the fields that were out of view.
func (v *visit) followingSettings() (workspace.Settings, error) {
	s := settings[workspace.Settings](v)
	s.Repository, s.TriggerPatterns, s.TriggerPrefixes = v.repository(), new([]string), new([]string)
	s.AutoApply, s.ApplyAsReviewed = new(v.field("apply") == applyAlways), new(v.field("apply") == applyAsReviewed)
	if v.field("follow") == followTags {
		s.Repository.Branch, s.ApplyBeforeMerge = new(""), new(false)
		return s, v.filled("tags-regex")
	}
	s.Repository.TagPattern, s.FileTriggersEnabled = new(""), new(v.field("watch") != watchAll)
	switch v.field("watch") {
	case watchPatterns:
		*s.TriggerPatterns = v.lines("trigger-patterns")
		return s, v.filled("trigger-patterns")
	case watchPrefixes:
		*s.TriggerPrefixes = v.lines("trigger-prefixes")
		return s, v.filled("trigger-prefixes")
	default:
		return s, nil
	}
}

func (v *visit) filled(name string) error {
	if len(v.lines(name)) == 0 {
		return errs.Field(name, "is required")
	}
	return nil
}
