package tfeapi

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnUploadedEngineIsKnownByItsProgram(t *testing.T) {
	eachWorld(t, func(w *world) {
		const put = "PUT admin/mirror/engines/terraform/1.77.0/linux_amd64"
		held := w.putArchive(put, zipOf("one", "terraform")).one().ID
		w.equal("the same program beside a licence", w.putArchive(put, zipOf("one", "terraform", "LICENSE")).one().ID, held)
		for says, answer := range map[string]reply{
			"overwrites nothing":   w.putArchive(put, zipOf("two", "terraform")),
			"no program named":     w.putArchive(put, zipOf("one", "tofu")),
			"neither a zip":        w.putArchive(put, "text"),
			"Terraform from 1.0.0": w.putArchive(strings.Replace(put, "1.77.0", "0.15.5", 1), zipOf("one", "terraform")),
			"is not a version":     w.putArchive(strings.Replace(put, "1.77.0", "latest", 1), zipOf("one", "terraform")),
			"is not an engine":     w.putArchive(strings.Replace(put, "terraform", "pulumi", 1), zipOf("one", "pulumi")),
		} {
			if answer.Code/100 != 4 || !strings.Contains(answer.Body.String(), says) {
				w.t.Errorf("want a refusal that says %q, got %d: %s", says, answer.Code, answer.Body)
			}
		}

		for name, c := range map[string][2]string{
			"held": {"1.77.0", "terraform"}, "fitting": {"~> 1.77", "terraform"}, "early": {"~> 1.5.0", "terraform"},
			"unknown": {"1.78.0", "tofu"}, "any": {"latest", "tofu"},
		} {
			created := w.do("POST organizations/$org/workspaces", attrs(`"name": "`+name+`", "terraform-version": "`+c[0]+`"`))
			if !strings.Contains(created.Body.String(), `"engine":"`+c[1]+`"`) {
				w.t.Errorf("the engine for %s is not %s: %s", c[0], c[1], created.Body)
			}
		}
	})
}

func TestAVersionThatCouldNeverRunIsRefusedWhenItIsSaved(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("POST organizations/$org/workspaces", attrs(`"name": "idle"`))
		for _, c := range []struct {
			attributes string
			status     int
		}{
			{`"engine": "terraform", "terraform-version": "0.15.5"`, http.StatusUnprocessableEntity},
			{`"engine": "terraform", "terraform-version": "~> 0.13.0"`, http.StatusUnprocessableEntity},
			{`"engine": "tofu", "terraform-version": "1.5.7"`, http.StatusUnprocessableEntity},
			{`"terraform-version": "0.11.1"`, http.StatusOK},
			{`"engine": "terraform", "terraform-version": "1.0.0"`, http.StatusOK},
			{`"engine": "terraform", "terraform-version": "0.15.5", "execution-mode": "local"`, http.StatusOK},
		} {
			answer := w.putArchive("PATCH organizations/"+w.ids["org"]+"/workspaces/idle", attrs(c.attributes))
			if answer.Code != c.status || c.status != http.StatusOK && !strings.Contains(answer.Body.String(), "Terraform from 1.0.0") {
				w.t.Errorf("%s: got %d: %s", c.attributes, answer.Code, answer.Body)
			}
		}
	})
}
