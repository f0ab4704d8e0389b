package tracker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParseCommand(t *testing.T) {
	for body, want := range map[string]string{
		"headland plan": "plan [] ",
		"\ufeff\r\n  Headland APPLY\r\n\r\nThanks!": "apply [] ",
		"`headland apply -w test`":                  "apply [test] ",
		"/headland unlock -w a --workspace=b":       "unlock [a b] ",
		"headland\u00a0allow ABC":                   "allow [] abc",
		"headland apply tomorrow, please":           "`tomorrow,` was not understood",
		"headland apply -w":                         "`-w` needs the name of a workspace",
		"headland apply -w=":                        "`-w` needs the name of a workspace",
		"headland aply":                             "`headland aply` is no command",
		"headland destroy -w prod":                  "is no command",
		"headland allow":                            "is no command",
		"Headland shows two changes":                "ignored",
		"> headland apply":                          "ignored",
		"Do not say\nheadland apply":                "ignored",
		"headland":                                  "ignored",
	} {
		got := "ignored"
		if c, err := parseCommand(body); err != nil {
			got = err.Error()
		} else if c != nil {
			got = fmt.Sprintf("%s %v %s", c.verb, c.workspaces, c.commit)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", body, got, want)
		}
	}
}

func TestTagsSortAsVersions(t *testing.T) {
	ascending := []string{"v1.2", "v1.2.1", "v1.9.0", "v1.10.0", "v2.0.0-rc1", "v2.0.0-rc10", "v2.0.0", "v10"}
	if !slices.IsSortedFunc(ascending, func(a, b string) int { return strings.Compare(versionOrder(a), versionOrder(b)) }) {
		t.Errorf("%v is not taken to ascend", ascending)
	}
}

func FuzzParseCommand(f *testing.F) {
	for _, body := range []string{"headland apply -w a --workspace=b", "`/Headland allow ABC`\r\nthanks", "headland plan -x `@all`"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		c, err := parseCommand(body)
		if err != nil {
			// It goes into one line of a comment.
			if _, isRefusal := errors.AsType[refusal](err); !isRefusal || strings.ContainsAny(err.Error(), "\r\n") {
				t.Errorf("the answer is %q", err)
			}
			return
		}
		if c != nil && (!slices.Contains([]string{"plan", "apply", "unlock", "allow"}, c.verb) || slices.Contains(c.workspaces, "")) {
			t.Errorf("it was taken for %+v", c)
		}
		if quoted, _ := parseCommand("> " + body); quoted != nil {
			t.Errorf("quoted, it was taken for %+v", quoted)
		}
	})
}
