// Command headland-operator makes infrastructure and agents of Kubernetes manifests.
package main

import (
	"log/slog"
	"os"

	"github.com/alecthomas/kong"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/headland-iac/headland/internal/buildinfo"
	"github.com/headland-iac/headland/internal/operator"
	"github.com/headland-iac/headland/internal/platform/logs"
)

func main() {
	var flags struct {
		operator.Config
		LogLevel  slog.Level       `default:"info" help:"debug, info, warn or error."`
		LogFormat string           `enum:"text,json" default:"text" help:"text or json."`
		Version   kong.VersionFlag `env:"-" help:"Print the version."`
	}
	parsed := kong.Parse(&flags, kong.Name("headland-operator"), kong.DefaultEnvars("HEADLAND"), kong.Vars{"version": buildinfo.Version()},
		kong.Description("Reconciles Workspace and AgentPool objects with a Headland server."))
	parsed.FatalIfErrorf(operator.Run(ctrl.SetupSignalHandler(), flags.Config, logs.New(os.Stderr, flags.LogLevel, flags.LogFormat == "json")))
}
