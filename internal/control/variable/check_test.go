package variable

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/size"
)

func TestHCLConstantsBecomeJSON(t *testing.T) {
	for text, want := range map[string]string{
		" <<EOT\nline\nEOT":                            `"line\n"`,
		"\uFEFF<<-EOT\r\n  line\r\n  EOT\r\n":          `"line\r\n"`,
		`{ a = [1, -2.5, null], "b c" = true } # note`: `{"a":[1,-2.5,null],"b c":true}`,
		`"$${x} %%{y}"`:                                `"${x} %{y}"`,
		" eu-west-1\n":                                 `"eu-west-1"`,
		`true`:                                         `true`,
		`null`:                                         `null`,
		`123456789012345678901234567890`:               `123456789012345678901234567890`,
	} {
		if got, err := constantJSON(text, false); got != want {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestBadOrCostlyHCLIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "is empty",
		"[1,\n2 3]":                          "line 2",
		"var.region":                         "strings in quotes",
		"two words":                          "Extra characters",
		"[eu-west-1]":                        "strings in quotes",
		`file("/etc/passwd")`:                "must be a constant",
		"1\nother = 2":                       "Extra characters",
		"[for a in [1] : a]":                 "no for expression",
		`"%{for a in [1]}x%{endfor}"`:        "no for expression",
		`"${1e999999999}x"`:                  "exponent",
		"(1/0)%2":                            "not valid HCL",
		"1/0":                                "not a usable",
		strings.Repeat("[", 200_000):         "limit",
		strings.Repeat("[)", 100_000):        "limit",
		strings.Repeat("!", 200_000) + "x":   "limit",
		strings.Repeat("-", 200_000) + "1":   "limit",
		strings.Repeat("1?1:", 50_000) + "1": "limit",
	} {
		if _, err := constantJSON(text, false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestRefusalQuotesNothingOfASensitiveValue(t *testing.T) {
	const text = `{a = 1}.marker`
	_, open := constantJSON(text, false)
	if _, secret := constantJSON(text, true); !strings.Contains(open.Error(), "marker") || strings.Contains(secret.Error(), "marker") {
		t.Errorf("plain: %v\nsensitive: %v", open, secret)
	}
}

func TestEnvironmentThatWouldRedirectARunIsRefused(t *testing.T) {
	for entry, allowed := range map[string]bool{
		"TF_LOG=trace": true, "TF_TOKEN_app_terraform_io=x": true, "TFE_PARALLELISM=4": true, "TF_CLI_ARGS=-no-color": true,
		`TF_CLI_ARGS_plan=-var-file prod.tfvars --parallelism=3 -var 'a=b -destroy'`: true,

		"TF_WORKSPACE=x": false, "TF_CLOUD_HOSTNAME=x": false, "TF_TOKEN_RUN_headland_internal=x": false, "TFE_PARALLELISM=-destroy": false,
		"TF_CLI_ARGS=-parallelism=2": false, "TF_CLI_ARGS_plan=-destroy": false, "TF_CLI_ARGS_plan=--destroy": false,
		`TF_CLI_ARGS_plan=-no-color "-des"troy`: false, "TF_CLI_ARGS_plan=-no-color\n-target=a.b": false, "TF_CLI_ARGS_plan=-var": false,
		"TF_CLI_ARGS_apply=other.tfplan": false, "TF_CLI_ARGS_init=-backend=false": false,
	} {
		key, value, _ := strings.Cut(entry, "=")
		if err := (Definition{Key: key, Category: Environment, Values: Values{Value: value}}).check(size.MB); (err == nil) != allowed {
			t.Errorf("%q gave %v", entry, err)
		}
	}
}

func TestEachPhaseGetsItsOwnValues(t *testing.T) {
	inputs := Inputs{
		Workspace: []Definition{
			{Key: "ROLE", Category: Environment, Values: Values{Value: "writer", PlanValue: "reader"}},
			{Key: "KEY", Category: Environment, ApplyOnly: true, Values: Values{Value: "k"}},
			{Key: "role", Category: Terraform, Values: Values{Value: "writer", PlanValue: "reader"}},
			{Key: "password", Category: Terraform, Sensitive: true, Values: Values{Value: "old"}},
		},
		Overrides: []Override{{Key: "password", Value: `"new"`}},
	}
	for _, test := range []struct {
		phase    agentproto.Phase
		planOnly bool
		want     map[string]string
	}{
		{agentproto.Plan, true, map[string]string{"ROLE": "reader", "role": `"reader"`, "password": `secret "new"`}},
		{agentproto.Plan, false, map[string]string{"ROLE": "reader", "role": `"writer"`, "password": `secret "new"`}},
		{agentproto.Apply, false, map[string]string{"ROLE": "writer", "KEY": "k", "role": `"writer"`, "password": `secret "new"`}},
	} {
		variables, err := inputs.For(test.phase, test.planOnly)
		got := map[string]string{}
		for _, v := range variables {
			if got[v.Key] = v.Value; v.Sensitive {
				got[v.Key] = "secret " + v.Value
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" || err != nil {
			t.Errorf("%s, plan-only %v: %v\n%s", test.phase, test.planOnly, err, diff)
		}
	}
}

func TestRefusedArgumentsOfASensitiveValueAreNotQuoted(t *testing.T) {
	for value, part := range map[string]string{"-----BEGIN-marker": "marker", "-no-color -var": "-var"} {
		err := Definition{Key: "TF_CLI_ARGS_plan", Category: Environment, Sensitive: true, Values: Values{Value: value}}.check(size.MB)
		if err == nil || strings.Contains(err.Error(), part) {
			t.Errorf("%q gave %v", value, err)
		}
	}
}
