package variable

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

// maxEnvironmentEntry is the longest KEY=VALUE that Linux passes to a program.
const maxEnvironmentEntry = 128*size.KB - 1

// Dots, hyphens and colons occur in the names of TF_TOKEN_ variables.
var environmentKeyPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]*$`)

// Check says whether a server would take d, whatever its limit on size. It lets a
// client refuse a file of variables before it has written any.
func (d Definition) Check() error { return d.check(math.MaxInt64) }

func (d Definition) check(limit size.Bytes) error {
	if err := errs.CheckText("key", d.Key, 255); err != nil {
		return err
	}
	switch {
	case d.Category != Terraform && d.Category != Environment:
		return errs.Field("category", `must be "terraform" or "env", not %.60q`, d.Category)
	// As in HCP Terraform, a key may start with a digit, though no variable block can.
	case d.Category == Terraform && (d.Key == "" || !hclsyntax.ValidIdentifier("_"+d.Key)):
		return errs.Field("key", "must be letters, digits, underscores and hyphens, unlike %q", d.Key)
	case d.Category == Environment && !environmentKeyPattern.MatchString(d.Key):
		return errs.Field("key", "must start with a letter or underscore and hold only letters, digits and underscores, unlike %q", d.Key)
	case d.Category == Environment && reserved(d.Key):
		return errs.Field("key", "%s cannot be set, because it would break or redirect the run", d.Key)
	case d.ApplyOnly && d.PlanValue != "":
		return errs.Field("plan-value", "cannot be set on a variable that is apply-only")
	}
	if err := d.checkValue("value", d.Value, limit); err != nil || d.PlanValue == "" {
		return err
	}
	return d.checkValue("plan-value", d.PlanValue, limit)
}

func (d Definition) checkValue(field, value string, limit size.Bytes) error {
	var err error
	switch {
	case size.Bytes(len(value)) > limit:
		err = fmt.Errorf("is larger than the limit of %s", limit)
	case d.Category == Environment:
		err = checkEnvironment(d.Key, value, d.Sensitive)
	case d.HCL:
		_, err = constantJSON(value, d.Sensitive)
	}
	if err != nil {
		return errs.Field(field, "of %s %v", d.Key, err)
	}
	return nil
}

func reserved(key string) bool {
	token, isToken := strings.CutPrefix(key, "TF_TOKEN_")
	return strings.HasPrefix(key, "TF_CLOUD_") ||
		isToken && strings.EqualFold(strings.ReplaceAll(token, "_", "."), agentproto.BackendHost) ||
		slices.Contains([]string{
			"TF_WORKSPACE", "TF_FORCE_LOCAL_BACKEND", "TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG",
			"TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR", "PLUGIN_UNIX_SOCKET_DIR",
		}, key)
}

func checkEnvironment(key, value string, sensitive bool) error {
	switch {
	case strings.ContainsRune(value, 0):
		return errors.New("holds a NUL character, which no environment variable can")
	case size.Bytes(len(key)+1+len(value)) > maxEnvironmentEntry:
		return errors.New("is larger than the limit of 128 KB that Linux sets for an environment variable: use a Terraform variable")
	case key == "TFE_PARALLELISM":
		if n, err := strconv.Atoi(value); err != nil || n < 1 || n > 256 {
			return errors.New("must be a number from 1 to 256")
		}
	case strings.HasPrefix(key, "TF_CLI_ARGS"):
		return checkArguments(key, value, sensitive)
	}
	return nil
}

// allowedFlags lists what may be added to an engine's commands. Other flags
// would change a plan behind the back of its run, as -destroy does.
func allowedFlags(key string) []string {
	switch key {
	case "TF_CLI_ARGS_init":
		return []string{"-no-color", "-upgrade", "-lockfile", "-plugin-dir"}
	case "TF_CLI_ARGS_plan":
		return []string{"-no-color", "-parallelism", "-compact-warnings", "-concise", "-lock-timeout", "-var-file", "-var"}
	case "TF_CLI_ARGS_apply":
		return []string{"-no-color", "-parallelism", "-compact-warnings", "-lock-timeout"}
	default:
		return []string{"-no-color"}
	}
}

// shellWord matches one argument as the engine splits them.
var shellWord = regexp.MustCompile(`(?s)(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+`)

// checkArguments quotes nothing of a sensitive value, which whoever renames a variable need not know.
func checkArguments(key, value string, sensitive bool) error {
	allowed := allowedFlags(key)
	name := func(flag string) string {
		if sensitive {
			return "one of its flags"
		}
		return flag
	}
	words := shellWord.FindAllString(value, -1)
	for i := 0; i < len(words); i++ {
		flag, _, inline := strings.Cut(strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(words[i]), "=")
		if !strings.HasPrefix(flag, "-") {
			return fmt.Errorf("may hold only the flags %s", strings.Join(allowed, ", "))
		}
		flag = "-" + strings.TrimLeft(flag, "-")
		if !slices.Contains(allowed, flag) {
			return fmt.Errorf("may not hold %.40s: it allows only %s; set the rest on the run, or in the variable of one command", name(flag), strings.Join(allowed, ", "))
		}
		if takesValue := slices.Contains([]string{"-parallelism", "-lock-timeout", "-lockfile", "-plugin-dir", "-var-file", "-var"}, flag); takesValue && !inline {
			if i++; i == len(words) {
				return fmt.Errorf("ends in %s, which needs a value", name(flag))
			}
		}
	}
	return nil
}
