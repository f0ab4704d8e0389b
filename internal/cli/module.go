package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
)

type moduleCommands struct {
	List    moduleList    `cmd:"" help:"List an organization's modules."`
	Publish modulePublish `cmd:"" help:"Publish a directory as a version of a module, which is created if need be."`
}

type moduleList struct {
	inOrganization
	remote
}

func (c *moduleList) Run(ctx context.Context) error {
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err != nil {
		return err
	}
	modules, err := server.Modules(ctx, organization)
	if err != nil {
		return err
	}
	table := console.Table{{"MODULE", "NEWEST", "VERSIONS", "FROM"}}
	for _, m := range modules {
		newest, published := "", 0
		for _, v := range m.Versions {
			if v.Status == "ok" {
				newest, published = cmp.Or(newest, v.Version), published+1
			}
		}
		table.Add(m.String(), newest, fmt.Sprint(published), cmp.Or(m.Repository.Identifier, when(m.Mechanism == "git_tag", "tags"), "uploads"))
	}
	return printResult(c.output, modules, table.Or(fmt.Sprintf("%s has no modules. Add one with `headland module publish %[1]s/NAME/PROVIDER 1.0.0`.", organization)))
}

type modulePublish struct {
	Module  string `arg:"" name:"org/name/provider" help:"The module, such as acme/network/aws."`
	Version string `arg:"" help:"A semantic version that the module has never had, such as 1.2.0."`
	Dir     string `arg:"" optional:"" default:"." type:"existingdir" help:"The module's directory."`
	remote
}

func (c *modulePublish) Run(ctx context.Context) error {
	address, err := client.ParseModuleAddress(c.Module)
	if err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	files, err := findSource(c.Dir, "")
	if err != nil {
		return err
	}
	packed, err := files.pack()
	if err != nil {
		return err
	}
	defer packed.Close()
	length, err := packed.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	published, err := server.PublishModule(ctx, address, c.Version, io.NewSectionReader(packed, 0, length))
	if err != nil {
		return err
	}
	return printResult(c.output, published, fmt.Sprintf("Published %s %s.", address, published.Version))
}
