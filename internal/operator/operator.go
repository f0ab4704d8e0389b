// Package operator runs the reconcilers of Headland's custom resources. They reach the
// server only through its public API.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	pools "github.com/headland-iac/headland/api/agentpool/v1alpha1"
	workspaces "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/agentpool"
	"github.com/headland-iac/headland/internal/operator/link"
	"github.com/headland-iac/headland/internal/operator/workspace"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Config is the operator's settings. Its tags are those of the command line.
type Config struct {
	Address   string `required:"" env:"HEADLAND_ADDRESS,TFE_ADDRESS,TF_URL" placeholder:"URL" help:"The server's address."`
	CAFile    string `name:"ca-file" type:"path" placeholder:"FILE" help:"A certificate authority to trust, besides the system's."`
	Insecure  bool   `env:"HEADLAND_INSECURE,TF_INSECURE" help:"Do not check the server's certificate."`
	Token     string `env:"HEADLAND_TOKEN,TFE_TOKEN" help:"An API token, if there is no Secret terraformrc."`
	TokenFile string `env:"HEADLAND_TOKEN_FILE,TF_CLI_CONFIG_FILE" type:"path" placeholder:"FILE" help:"A CLI configuration with that token."`

	Namespace       string   `env:"HEADLAND_NAMESPACE,POD_NAMESPACE" help:"The operator's own namespace (its service account's)."`
	WatchNamespaces []string `aliases:"k8s-watch-namespace" placeholder:"NAME" help:"The namespaces to serve (its own)."`
	SecretsDir      string   `type:"path" default:"/tmp/secrets" placeholder:"DIR" help:"The directory that a secretsMountPath cannot leave (${default})."`
	AdoptExisting   bool     `help:"Let an object take over a workspace or a pool that is not marked as its own."`
	ClusterName     string   `placeholder:"NAME" help:"Part of those marks, for clusters that share an organization. Never change it."`
	AgentImage      string   `placeholder:"IMAGE" help:"The image of an AgentPool's pods, unless its template names one."`

	Workers        int           `default:"8" help:"Objects of a kind that are reconciled at once (${default})."`
	RetryDelay     time.Duration `default:"30s" help:"The wait after a failed run, which doubles up to an hour (${default})."`
	LeaderElection bool          `default:"true" negatable:"" aliases:"enable-leader-election" help:"Work only while holding a lease."`
	ProbesAddress  string        `default:":8081" placeholder:"ADDR" help:"Where /healthz and /readyz are served (${default})."`
	MetricsAddress string        `default:":8080" aliases:"metrics-addr" placeholder:"ADDR" help:"Where /metrics is served, or 0 for nowhere (${default})."`
}

// links checks the settings, and fills in the namespaces.
func (c *Config) links() (*link.Links, error) {
	if strings.TrimSpace(c.Address) == "" {
		return nil, errors.New("--address is required, such as https://headland.example.com")
	}
	address, err := client.ResolveAddress(c.Address)
	if err != nil {
		return nil, err
	}
	own, _ := os.ReadFile(namespaceFile) // which is not there outside a pod
	c.Namespace = cmp.Or(c.Namespace, strings.TrimSpace(string(own)))
	switch {
	case c.Namespace == "":
		return nil, errors.New("outside a pod, --namespace is required")
	case c.Workers < 1 || c.RetryDelay < time.Second:
		return nil, errors.New("--workers must be at least 1, and --retry-delay at least 1s")
	}
	for i, name := range c.WatchNamespaces {
		c.WatchNamespaces[i] = strings.TrimSpace(name)
	}
	// An empty name would stand for all namespaces.
	if c.WatchNamespaces = slices.DeleteFunc(c.WatchNamespaces, func(name string) bool { return name == "" }); len(c.WatchNamespaces) == 0 {
		c.WatchNamespaces = []string{c.Namespace}
	}
	home := c.Namespace
	if len(c.WatchNamespaces) == 1 {
		home = c.WatchNamespaces[0]
	}
	return &link.Links{
		Address: address, CAFile: c.CAFile, Insecure: c.Insecure, Home: home, Token: c.Token, TokenFile: c.TokenFile,
		Cluster: c.ClusterName, AdoptExisting: c.AdoptExisting,
	}, nil
}

// Run reconciles until ctx ends.
func Run(ctx context.Context, c Config, log *slog.Logger) error {
	links, err := c.links()
	if err != nil {
		return err
	}
	ctrl.SetLogger(logr.FromSlogHandler(log.Handler()))
	klog.SetSlogLogger(log)
	manager, err := c.newManager()
	if err != nil {
		return err
	}
	links.Secrets = manager.GetClient()
	err = errors.Join(
		agentpool.Register(manager, links, c.AgentImage),
		manager.AddHealthzCheck("alive", healthz.Ping), manager.AddReadyzCheck("alive", healthz.Ping),
		(&workspace.Reconciler{Links: links, SecretsDir: c.SecretsDir, RetryDelay: c.RetryDelay}).Register(ctx, manager),
	)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

func (c *Config) newManager() (ctrl.Manager, error) {
	cluster, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), workspaces.AddToScheme(scheme), pools.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	watched := map[string]cache.Config{}
	for _, namespace := range c.WatchNamespaces {
		watched[namespace] = cache.Config{}
	}
	return ctrl.NewManager(cluster, ctrl.Options{
		Scheme: scheme, Cache: cache.Options{DefaultNamespaces: watched, DefaultTransform: cache.TransformStripManagedFields()},
		Controller: config.Controller{MaxConcurrentReconciles: c.Workers, ReconciliationTimeout: time.Minute},
		Metrics:    metrics.Options{BindAddress: c.MetricsAddress}, HealthProbeBindAddress: c.ProbesAddress,

		LeaderElection: c.LeaderElection, LeaderElectionID: "headland-operator", LeaderElectionNamespace: c.Namespace, LeaderElectionReleaseOnCancel: true,
	})
}
