package migrate

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/must"
)

func TestWhereACopyResumes(t *testing.T) {
	const different = -1
	for _, c := range []struct {
		why, source, held string
		want              int
	}{
		{"interrupted", "abc", "a", 1},
		{"complete", "abc", "abc", 3},
		{"a state comes twice", "aba", "a", 1},
		{"the source expired the oldest", "bcd", "abc", 2},
		{"one was pushed by hand", "abc", "b", 2},
		{"work went on here", "ab", "abx", 2},
		{"an old state was restored here", "ab", "aba", 2},
		{"only the current one was copied", "abc", "ac", 3},
		{"the current one was copied twice, and the source went on", "abcd", "ac", 3},
		{"an old state was restored here, and the source went on", "abcd", "abca", different},
		{"work went on at both ends", "abc", "abx", different},
		{"something else has the name", "ab", "x", different},
		{"the source has no state", "", "x", different},
	} {
		got, related := resumeAt(strings.Split(c.source, ""), strings.Split(c.held, ""))
		if !related {
			got = different
		}
		if got != c.want {
			t.Errorf("%s: %q onto %q resumes at %d, want %d", c.why, c.source, c.held, got, c.want)
		}
	}
}

func TestSecretsAreReadAsTyped(t *testing.T) {
	want := map[string]string{"workspaces/a/env/PIN": "007", "workspaces/a/env/EMPTY": "", "ssh-keys/k": "one\ntwo\n"}
	for _, text := range []string{
		"\uFEFF# note\r\nworkspaces/a/env/PIN: 007\r\nworkspaces/a/env/EMPTY: '' # so\r\nworkspaces/a/env/LATER:\r\n\r\nssh-keys/k: |\r\n  one\r\n  two\r\n",
		`{"workspaces/a/env/PIN": "007", "workspaces/a/env/EMPTY": "", "ssh-keys/k": "one\ntwo\n"}`,
	} {
		if diff := cmp.Diff(want, must.Get(ParseSecrets("s.yaml", []byte(text))).values); diff != "" {
			t.Error(diff)
		}
	}
	if blank := must.Get(ParseSecrets("s.yaml", Template([]Need{{"variable-sets/a: #b/env/X", "two\nlines"}}))); len(blank.values) > 0 {
		t.Errorf("a template gives the values %v", blank.values)
	}
	for _, text := range []string{
		"ssh-keys/k: hunter2 #2", "ssh-keys/k: !hunter2", "ssh-keys/k: &hunter2", "ssh-keys/k: *hunter2", "ssh-keys/k: [hunter2]",
		"ssh-keys/k: 'hunter2", "KEY=hunter2", "hunter2: x", "ssh-keys/k: a\nssh-keys/k: hunter2",
	} {
		if _, err := ParseSecrets("s.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "s.yaml:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error that names the file and not the value", text, err)
		}
	}
}

func TestAFolderOfStates(t *testing.T) {
	const state = `{"version": 4, "serial": 1, "terraform_version": "1.8.0", "resources": [{"provider": "provider[\"registry.opentofu.org/a/b\"]"}]}`
	dir := t.TempDir()
	for name, text := range map[string]string{
		"net/terraform.tfstate": state, "net/terraform.tfstate.backup": state, "net/.terraform/terraform.tfstate": "{}",
		"net/terraform.tfstate.d/prod/terraform.tfstate": state,
		"wide.tfstate": "\xff\xfe" + strings.Join(strings.Split(state, ""), "\x00") + "\x00", "wide.tfstate.backup": "",
		"a b.tfstate": state, "a-b.tfstate": state, "cut.tfstate": state[:40], "shown.tfstate": `{"format_version": "1.0"}`,
	} {
		must.Do(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must.Do(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	const fine = "tofu 1.8.0, states: "
	want := map[string]string{"net": fine + "2", "net-prod": fine + "1", "wide": fine + "1", "a-b": "the same name", "cut": "not a complete", "shown": "show -json"}
	source := must.Get(OpenFolder(dir))
	names := must.Get(source.Survey(t.Context())).Workspaces
	if len(names) != len(want) {
		t.Errorf("the workspaces are %v", names)
	}
	for _, name := range names {
		w, err := source.Workspace(t.Context(), name)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s, states: %d", w.Settings.text("engine"), w.Settings.text("terraform-version"), len(must.Get(source.History(t.Context(), name)).Versions))
		}
		if want[name] == "" || !strings.Contains(got, want[name]) {
			t.Errorf("%s: got %q, want %q", name, got, want[name])
		}
	}
}

// The fake has what HCP Terraform does differently: no engine, no checksums, no
// teams on a free plan, states on another host, and versions whose data is gone.
func TestHCPTerraform(t *testing.T) {
	archivist := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s got the token", r.URL)
		}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer archivist.Close()
	var calls atomic.Int64
	hcp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := map[string]string{
			"/api/v2/organizations/acme/workspaces1": `{"data": [{"id": "ws-1", "attributes": {"name": "app", "terraform-version": "1.5.7", "description": null},
				"relationships": {"current-state-version": {"data": {"id": "sv-3"}}, "outputs": {"data": []}}}]}`,
			"/api/v2/workspaces/ws-1/vars1": `{"data": [{"id": "var-1", "attributes": {"key": "K", "category": "env", "sensitive": true, "value": null}}]}`,
			"/api/v2/state-versions1": `{"meta": {"pagination": {"next-page": 2}}, "data": [{"id": "sv-4", "attributes": {"status": "pending"}},
				{"id": "sv-3", "attributes": {"status": "finalized", "hosted-state-download-url": "https://hcp.invalid/api/state-versions/sv-3/hosted_state"}}]}`,
			"/api/v2/state-versions2": `{"meta": {"pagination": {"next-page": null}}, "data": [{"id": "sv-2", "attributes": {"hosted-state-download-url": "` + archivist.URL + `/two"}},
				{"id": "sv-1", "attributes": {"status": "backing_data_soft_deleted"}}]}`,
		}[r.URL.Path+r.URL.Query().Get("page[number]")]
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		case calls.Add(1)%3 == 0:
			w.Header().Set("X-RateLimit-Reset", "0.001")
			w.WriteHeader(http.StatusTooManyRequests)
		case strings.HasSuffix(r.URL.Path, "/hosted_state"):
			http.Redirect(w, r, archivist.URL+"/three", http.StatusFound)
		case answer == "":
			http.Error(w, `{"errors": [{"status": "404", "title": "not found"}]}`, http.StatusNotFound)
		default:
			_, _ = io.WriteString(w, answer)
		}
	}))
	defer hcp.Close()

	source, dir := NewServer(must.Get(client.Lasting(must.Get(url.Parse(hcp.URL)), "", false)).WithToken("secret"), "acme", time.Minute), t.TempDir()
	report := must.Get(Export(t.Context(), source, dir, Batch{}))
	if report.Failed() {
		t.Fatal(report.Workspaces[0].Error)
	}
	for name, want := range map[string]string{"history/000001.tfstate": "/two", "terraform.tfstate": "/three", workspaceFile: `"engine": "terraform"`} {
		if got := string(must.Get(os.ReadFile(filepath.Join(dir, "workspaces/app", name)))); !strings.Contains(got, want) {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	for _, want := range []string{"workspaces/app/env/K", "teams could not be read", "backing_data_soft_deleted"} {
		if got := string(encode(report)); !strings.Contains(got, want) {
			t.Errorf("the report lacks %q: %s", want, got)
		}
	}
}
