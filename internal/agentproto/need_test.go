package agentproto

import (
	"fmt"
	"strings"
	"testing"
)

func need(wanted string, required ...string) Need {
	n := Need{Wanted: Build{Terraform, wanted}}
	for i, constraint := range required {
		n.Required = append(n.Required, Requirement{constraint, fmt.Sprintf("%c.tf", 'a'+i)})
	}
	return n
}

func TestTheNewestVersionThatFitsIsChosen(t *testing.T) {
	versions := []string{"1.9.2", "0.13.7", "1.10.0", "1.0.11", "1.11.0-rc1", "1.9.10", "nonsense"}
	for _, c := range []struct {
		need Need
		want string
	}{
		{need(Latest), "1.10.0"},
		{need("~> 1.9.0"), "1.9.10"},
		{need("1.9.2"), "1.9.2"},
		{need("v1.9.2"), "1.9.2"},
		{need("1.9.3"), ""},
		{need(Latest, "< 1.10", "!= 1.9.10"), "1.9.2"},
		{need("~> 1.9", "~> 1.0.0"), ""},
		{need("< 1.1"), "1.0.11"},
		{need("< 1.0"), ""},
		{need("0.13.7"), ""},
		{need(">= 1.11.0-beta1"), ""},
		{need(Latest, ">= 1.11"), ""},
		{need("1.11.0-rc1", ">= 1.11"), "1.11.0-rc1"},
		{need("= 1.11.0-rc1"), "1.11.0-rc1"},
		{need(Latest, "for the engine to refuse"), "1.10.0"},
	} {
		if got := c.need.Newest(versions); got != c.want {
			t.Errorf("%s: got %q, want %q", c.need, got, c.want)
		}
	}
}

func TestANeedThatNothingCouldMeetIsExplained(t *testing.T) {
	for _, possible := range []Need{
		need(Latest), need("1.0.0"), need("1.12.0-rc1", ">= 1.12"), need("> 1.5.7", "< 1.5.9"), need("< 1.1", "!= 1.0.0"), need("~> 7.2", ">= 0.12, < 8"),
	} {
		if err := possible.Check(); err != nil {
			t.Errorf("%s: %v", possible, err)
		}
	}
	for want, impossible := range map[string]Need{
		"Terraform 0.15.5 is too old: Headland runs Terraform from 1.0.0":                                            need("0.15.5"),
		"Terraform ~> 0.13.0 is too old: Headland runs Terraform from 1.0.0":                                         need("~> 0.13.0", ">= 0.12"),
		`in a.tf, which is too old for OpenTofu`:                                                                     {Build{OpenTofu, Latest}, []Requirement{{"~> 1.5.0", "a.tf"}}},
		`asks for "> 2, < 1", which no version can meet`:                                                             need("> 2, < 1"),
		`asks for Terraform 1.3.9, and the configuration has required_version = ">= 1.5" in b.tf. No`:                need("1.3.9", ">= 1.0", ">= 1.5", "< 2"),
		`asks for Terraform ~> 1.3.0, and the configuration has required_version = "> 1.4" in a.tf.`:                 need("~> 1.3.0", "> 1.4"),
		`has required_version = "~> 0.14.0" in a.tf, which is too old for Terraform: Headland runs Terraform from 1`: need(Latest, "~> 0.14.0"),
		`"< 1.4" in a.tf and required_version = ">= 1.5" in c.tf, which no version can meet`:                         need(Latest, "< 1.4", ">= 1.0", ">= 1.5"),
	} {
		if err := impossible.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
