package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/explain"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// exitFindings tells a script that warnings were found, and not that the check failed.
const exitFindings exitCode = 2

type checkCommand struct {
	Dir    string            `arg:"" optional:"" default:"." type:"existingdir" help:"The root module."`
	Engine agentproto.Engine `enum:"tofu,terraform," default:"" placeholder:"NAME" help:"Read it as tofu or as terraform does. Default: the one that wrote its lock file, else tofu."`
	output
}

func (c *checkCommand) Run() error {
	dir, err := filepath.EvalSymlinks(c.Dir)
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return err
	}
	// Local modules may lie anywhere above it.
	files, root := os.DirFS("/"), filepath.Join(".", dir)
	if c.Engine == "" {
		lock, _ := tfconfig.ReadLock(files, root) // Load reports it
		c.Engine = engineOf(lock)
	}
	if len(tfconfig.Files(files, root, c.Engine)) == 0 {
		return fmt.Errorf("there are no configuration files for %s in %s: name the directory of a root module", c.Engine.Title(), dir)
	}
	configuration := explain.Load(files, root, c.Engine)
	for _, problem := range configuration.Unread {
		fmt.Fprintln(os.Stderr, "headland:", console.Clean(strings.ReplaceAll(problem.Error(), root+"/", "")))
	}
	if len(configuration.Unread) > 0 {
		return exitCode(1)
	}
	if missing := configuration.Missing; len(missing) > 0 {
		fmt.Fprintf(os.Stderr, "Not checked: %s. Run `%s get` to install modules.\n", console.Clean(strings.Join(missing, ", ")), c.Engine)
	}

	findings := append([]agentproto.Finding{}, configuration.Check()...)
	var text strings.Builder
	if err := explain.Write(&text, findings); err != nil {
		return err
	}
	if len(findings) == 0 {
		return printResult(c.output, findings, "No warnings.")
	}
	if err := printResult(c.output, findings, strings.TrimSpace(text.String())+"\n\n"+prose.Count(len(findings), "warning")+"."); err != nil {
		return err
	}
	return exitFindings
}

func engineOf(lock tfconfig.Lock) agentproto.Engine {
	engine := agentproto.OpenTofu
	for source := range lock {
		switch source.Host {
		case tfconfig.RegistryHost(agentproto.OpenTofu):
			return agentproto.OpenTofu
		case tfconfig.RegistryHost(agentproto.Terraform):
			engine = agentproto.Terraform
		}
	}
	return engine
}
