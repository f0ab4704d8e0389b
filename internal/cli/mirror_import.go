package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

type mirrorImport struct {
	Path   string  `arg:"" name:"file" help:"A bundle, or a directory of providers such as 'tofu providers mirror DIR' writes."`
	SHA256 *string `name:"sha256" placeholder:"HEX" help:"Refuse the bundle unless it has this checksum, which 'mirror bundle' printed."`
	Check  bool    `help:"Only check the bundle, and list what is in it. This needs no server."`
	upstream.KeyFlags
	remote
}

// importTally has the packages of an import by what became of them.
type importTally struct {
	Imported []string `json:"imported"`
	Held     []string `json:"already-held"`
	Refused  []string `json:"refused"`
}

func (c *mirrorImport) Run(ctx context.Context) error {
	meter := console.NewMeter(os.Stderr)
	switch info, err := os.Stat(c.Path); {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return c.importBundle(ctx, meter, info.Size())
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a directory: a bundle is read twice, so save it first", c.Path)
	case c.SHA256 != nil || c.Check:
		return fmt.Errorf("--sha256 and --check are for a bundle, and %s is a directory", c.Path)
	}
	parcels, err := scanParcels(c.Path)
	if err != nil {
		return err
	}
	return c.deliver(ctx, meter, parcels)
}

// deliver goes on after a package that is refused, and stops at what would fail for all.
func (c *mirrorImport) deliver(ctx context.Context, meter *console.Meter, parcels []parcel) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	artifacts, err := server.Artifacts(ctx, "")
	if err != nil {
		return err
	}
	held := map[bundle.Key]client.Artifact{}
	for _, a := range artifacts {
		held[bundle.Key{Kind: bundle.Kind(a.Kind), Name: a.Name, Version: a.Version, Platform: a.Platform}] = a
	}
	tally := importTally{[]string{}, []string{}, []string{}}
	for i, p := range parcels {
		key := p.key()
		meter.Begin(fmt.Sprintf("[%d/%d] %s", i+1, len(parcels), key))
		switch a, err := p.deliver(ctx, server, meter, held[key]); {
		case client.Refused(err, http.StatusForbidden), client.Refused(err, http.StatusUnauthorized):
			meter.End("refused")
			return err
		case err != nil && !isParcelFault(err):
			meter.End("failed")
			return fmt.Errorf("%w. Run the command again: what has arrived is not sent twice", err)
		case err != nil:
			meter.End("refused: " + err.Error())
			tally.Refused = append(tally.Refused, key.String())
		case a.ID == held[key].ID:
			meter.End("already held")
			tally.Held = append(tally.Held, key.String())
		default:
			meter.End("imported, " + size.Rough(a.Size))
			tally.Imported, held[key] = append(tally.Imported, key.String()), a
		}
	}
	err = printResult(c.output, tally, fmt.Sprintf("%d imported, %d already held, %d refused.", len(tally.Imported), len(tally.Held), len(tally.Refused)))
	if err == nil && len(tally.Refused) > 0 {
		return exitCode(1)
	}
	return err
}

func (c *mirrorImport) importBundle(ctx context.Context, meter *console.Meter, length int64) error {
	file, err := os.Open(c.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	whole := io.NewSectionReader(file, 0, length)
	b, err := c.checkBundle(meter, whole)
	if err != nil {
		return err
	}
	if c.Check {
		table := console.Table{{"KIND", "NAME", "VERSION", "PLATFORM", "SIZE"}}
		for _, item := range b.Items {
			table.Add(string(item.Kind), item.Name, item.Version, item.Platform, size.Rough(item.Size))
		}
		return printResult(c.output, bundleContents{File: c.Path, SHA256: b.SHA256, Size: length, Items: withoutProofs(b.Items)}, table.String())
	}
	parcels := make([]parcel, len(b.Items))
	for i, item := range b.Items {
		parcels[i] = bundledParcel{item, b.Archive(whole, item)}
	}
	return c.deliver(ctx, meter, parcels)
}

func (c *mirrorImport) checkBundle(meter *console.Meter, file *io.SectionReader) (*bundle.Bundle, error) {
	var want string
	if c.SHA256 != nil {
		// It may be pasted from sha256sum, with the file's name, or from Get-FileHash, in capitals.
		if want, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(*c.SHA256)), "sha256:"), " "); !bundle.IsSum(want) {
			return nil, fmt.Errorf("--sha256 must be 64 hexadecimal digits, not %.100q", *c.SHA256)
		}
	}
	sites, err := upstream.EngineFlags{KeyFlags: c.KeyFlags}.Sites()
	if err != nil {
		return nil, err
	}
	meter.Begin("Checking " + c.Path)
	b, err := bundle.Read(meter.Watch(file), sites)
	if err == nil && want != "" && b.SHA256 != want {
		err = fmt.Errorf("its SHA-256 is %s and not %s, so it is another bundle than the one you mean", b.SHA256, want)
	}
	if err != nil {
		meter.End("refused")
		return nil, fmt.Errorf("nothing of %s was imported, since %w", c.Path, err)
	}
	meter.End("sound, with the SHA-256 " + b.SHA256)
	return b, nil
}

func scanParcels(dir string) (parcels []parcel, _ error) {
	packages, strays, err := provider.Scan(dir)
	if err != nil {
		return nil, err
	}
	for _, path := range strays {
		note("Skipping %s, which is not named as a provider's package is.", path)
	}
	if len(packages) == 0 {
		return nil, fmt.Errorf("%s has no providers: it must hold HOST/NAMESPACE/TYPE/terraform-provider-TYPE_VERSION_OS_ARCH.zip, "+
			"as `tofu providers mirror DIR` writes, or HOST/NAMESPACE/TYPE/VERSION/OS_ARCH/", dir)
	}
	for _, p := range packages {
		parcels = append(parcels, localParcel{p})
	}
	return parcels, nil
}
