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
	// A path means something only with its connection.
	if v.edited("oauth-token-id") || v.edited("vcs-repo") {
		s.TokenID, s.Identifier = new(v.field("oauth-token-id")), new(v.field("vcs-repo"))
	}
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

func updateFollowing(v *visit) (result, error) {
	s, err := v.followingSettings()
	if err != nil {
		return result{}, err
	}
	w, err := v.Workspaces.Update(v.ctx, v.caller, v.ws.ID, s)
	if err != nil {
		return result{}, err
	}
	done := result{to: v.wsURL("settings", "git"), notice: "The settings are saved."}
	if !w.Linked() {
		done.notice = "The workspace follows no repository."
	}
	return done, nil
}

// followingSettings passes over the fields that were out of view, or not edited.
func (v *visit) followingSettings() (workspace.Settings, error) {
	if v.field("oauth-token-id") == "" {
		return workspace.Settings{Repository: ifEdited(v, "oauth-token-id", workspace.RepositorySettings{})}, nil
	}
	s, repository := settings[workspace.Settings](v), v.repository()
	s.AutoApply, s.ApplyAsReviewed = ifEdited(v, "apply", v.field("apply") == applyAlways), ifEdited(v, "apply", v.field("apply") == applyAsReviewed)
	var err error
	if v.field("follow") == followTags {
		repository.Branch, s.ApplyBeforeMerge = ifEdited(v, "follow", ""), ifEdited(v, "follow", false)
		s.TriggerPatterns, s.TriggerPrefixes = ifEdited(v, "follow", []string{}), ifEdited(v, "follow", []string{})
		err = v.filled("tags-regex")
	} else {
		repository.TagPattern = ifEdited(v, "follow", "")
		err = v.readWatch(&s)
	}
	// One with nothing in it would disconnect.
	if *repository != (workspace.RepositorySettings{}) {
		s.Repository = repository
	}
	return s, err
}

// readWatch reads which changes start a run. Its fields make one choice, and are saved together.
func (v *visit) readWatch(s *workspace.Settings) error {
	if !slices.ContainsFunc([]string{"follow", "watch", "trigger-patterns", "trigger-prefixes"}, v.edited) {
		return nil
	}
	s.FileTriggersEnabled, s.TriggerPatterns, s.TriggerPrefixes = new(v.field("watch") != watchAll), new([]string), new([]string)
	switch v.field("watch") {
	case watchPatterns:
		*s.TriggerPatterns = v.lines("trigger-patterns")
		return v.filled("trigger-patterns")
	case watchPrefixes:
		*s.TriggerPrefixes = v.lines("trigger-prefixes")
		return v.filled("trigger-prefixes")
	default:
		return nil
	}
}

func (v *visit) filled(name string) error {
	if len(v.lines(name)) == 0 {
		return errs.Field(name, "is required")
	}
	return nil
}
