package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/bundle/gather"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/platform/shell"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

type mirrorBundle struct {
	Dirs     []string           `arg:"" optional:"" name:"dir" help:"The root modules of configurations."`
	Platform []string           `default:"linux_amd64" placeholder:"OS_ARCH" help:"That of the agents, and of laptops that install through the mirror (${default})."`
	Engine   []gather.Named     `sep:"none" placeholder:"ENGINE[@VERSION]" help:"tofu or terraform, at a version or a constraint. Default: the one that wrote the lock file, else tofu."`
	Provider []gather.Named     `sep:"none" placeholder:"SOURCE[@VERSION]" help:"A provider to add, such as hashicorp/random@3.9.0."`
	Module   []gather.Named     `sep:"none" placeholder:"SOURCE[@VERSION]" help:"A registry's module to add, with all that it needs."`
	Skip     []provider.Pattern `placeholder:"HOST/NAMESPACE/TYPE" help:"Providers, and modules by HOST/NAMESPACE/NAME, to leave out; * stands for any part."`
	Output   string             `short:"o" default:"headland.bundle" placeholder:"FILE" help:"The file to write (${default})."`
	CacheDir string             `placeholder:"DIR" help:"Where downloads are kept for the next time. Default: headland/bundle in your cache directory."`
	output

	OutboundAllow []netip.Prefix `group:"Mirror" env:"HEADLAND_OUTBOUND_ALLOW" placeholder:"CIDR" help:"Loopback or link-local ranges that may be called."`
	upstream.Flags
}

type bundleContents struct {
	File   string        `json:"file"`
	SHA256 string        `json:"sha256"`
	Size   int64         `json:"size"`
	Items  []bundle.Item `json:"items"`
}

// withoutProofs leaves out what would only drown a listing.
func withoutProofs(items []bundle.Item) []bundle.Item {
	items = slices.Clone(items)
	for i := range items {
		items[i].Proof = upstream.Proof{}
	}
	return items
}

type bundleReport struct {
	bundleContents
	LeftOut []gather.Omission `json:"left-out"`
}

func (c *mirrorBundle) Run(ctx context.Context) error {
	// An interrupt must leave time to remove what is half written.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	report, err := c.write(ctx)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted: no bundle was written, and what was downloaded is kept for the next try")
	} else if err != nil {
		return err
	}
	return printResult(c.output, report, report.String())
}

func (c *mirrorBundle) write(ctx context.Context) (*bundleReport, error) {
	if err := c.checkOutput(); err != nil {
		return nil, fmt.Errorf("-o %s: %w", c.Output, err)
	}
	cache, err := c.openCache()
	if err != nil {
		return nil, fmt.Errorf("there is no place for downloads, so name one with --cache-dir: %w", err)
	}
	meter := console.NewMeter(os.Stderr)
	gathered, err := gather.Gather(ctx,
		gather.Request{Dirs: c.Dirs, Platforms: c.Platform, Engines: c.Engine, Providers: c.Provider, Modules: c.Module, Skip: c.Skip},
		gather.Means{Flags: c.Flags, Network: outbound.New(outbound.Guard{Allow: c.OutboundAllow}), Cache: cache, Progress: meter})
	if err != nil {
		return nil, err
	}
	report := &bundleReport{bundleContents{File: c.Output, Items: withoutProofs(gathered.Items)}, append([]gather.Omission{}, gathered.LeftOut...)}
	if len(report.Items) == 0 {
		return nil, errors.New(strings.TrimSpace("there is nothing to bundle.\n" + report.omissions()))
	}
	meter.Begin("Writing " + c.Output)
	meter.Expect(bundle.Size(gathered.Items))
	err = durable.Write(c.Output, 0o644, func(w io.Writer) (err error) {
		report.SHA256, err = bundle.Write(io.MultiWriter(w, meter, byteCounter{ctx, &report.Size}), gathered.Items, cache.Open)
		return err
	})
	if err != nil {
		meter.End("failed")
		return nil, err
	}
	meter.End("done")
	return report, nil
}

// checkOutput refuses, before anything is downloaded, a place that cannot be written or holds something else.
func (c *mirrorBundle) checkOutput() error {
	switch info, err := os.Stat(c.Output); {
	case c.Output == "-" || c.Output == "" || err == nil && !info.Mode().IsRegular():
		return errors.New("name a file")
	case err == nil && info.Size() > 0:
		file, err := os.Open(c.Output)
		if err != nil {
			return err
		}
		defer file.Close()
		if bundle.CheckStart(file) != nil {
			return errors.New("that file is not a bundle, so it is not replaced")
		}
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := unix.Access(filepath.Dir(c.Output), unix.W_OK); err != nil {
		return fmt.Errorf("its directory cannot be written: %w", err)
	}
	return nil
}

func (c *mirrorBundle) openCache() (*gather.Cache, error) {
	if c.CacheDir != "" {
		return gather.OpenCache(c.CacheDir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	return gather.OpenCache(filepath.Join(dir, "headland", "bundle"))
}

// byteCounter counts what is written, and fails once its context has ended.
type byteCounter struct {
	ctx   context.Context
	total *int64
}

func (c byteCounter) Write(p []byte) (int, error) {
	*c.total += int64(len(p))
	return len(p), c.ctx.Err()
}

func (r *bundleReport) String() string {
	kinds := map[bundle.Kind]int{}
	for _, item := range r.Items {
		kinds[item.Kind]++
	}
	return fmt.Sprintf("%s\n%s has %s, %s and %s in %s. Its SHA-256 is %s.\nAcross the gap, run:\n  headland mirror import %s --sha256 %[7]s",
		r.omissions(), r.File, prose.Count(kinds[bundle.Engine], "engine"), prose.Count(kinds[bundle.Provider], "provider package"),
		prose.Count(kinds[bundle.Module], "module"), size.Rough(r.Size), r.SHA256, shell.Quote(filepath.Base(r.File)))
}

func (r *bundleReport) omissions() (text string) {
	for _, o := range r.LeftOut {
		text += fmt.Sprintf("  %s: %s.\n", o.What, o.Why)
	}
	return when(text != "", "\nNot in the bundle:\n"+text)
}
