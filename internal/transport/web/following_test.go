package web

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/a-h/templ"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func TestTheGitFormSavesOnlyWhatWasEdited(t *testing.T) {
	w := &workspace.Workspace{AutoApply: true}
	w.Spelling = "acme/infra"
	var page strings.Builder
	fields := templ.Join(ui.Select(ui.Field{Name: "oauth-token-id", Value: "ot-1"}, nil), followingFields(w))
	if err := ui.Editing().Render(templ.WithChildren(t.Context(), fields), &page); err != nil {
		t.Fatal(err)
	}
	untouched := "oauth-token-id=ot-1&vcs-repo=acme/infra&follow=branch&branch=&watch=all&apply=always"
	for _, hidden := range regexp.MustCompile(`name="(shown:[^"]+)" value="([^"]*)"`).FindAllStringSubmatch(page.String(), -1) {
		untouched += "&" + hidden[1] + "=" + hidden[2]
	}
	for edit, want := range map[string]workspace.Settings{
		"":                {},
		"branch=next":     {Repository: &workspace.RepositorySettings{Branch: new("next")}},
		"vcs-repo=a/b":    {Repository: &workspace.RepositorySettings{TokenID: new("ot-1"), Identifier: new("a/b")}},
		"oauth-token-id=": {Repository: &workspace.RepositorySettings{}},
		"apply=approved":  {AutoApply: new(false), ApplyAsReviewed: new(false)},
		"watch=modules":   {FileTriggersEnabled: new(true), TriggerPatterns: new([]string), TriggerPrefixes: new([]string)},
	} {
		form, _ := url.ParseQuery(untouched + "&" + edit)
		got, err := (&visit{form: form}).followingSettings()
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(got)); diff != "" || err != nil {
			t.Errorf("after %q: %v\n%s", edit, err, diff)
		}
	}
}
