package cli

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/cli/console"
)

type identityCommands struct {
	Keys   identityKeys   `cmd:"" help:"List the keys that sign the tokens of runs."`
	Rotate identityRotate `cmd:"" help:"Publish a new key, which starts to sign in a day."`
}

type identityKeys struct{ remote }

func (c *identityKeys) Run(ctx context.Context) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	keys, err := server.IdentityKeys(ctx)
	if err != nil {
		return err
	}
	table := console.Table{{"KEY", "STATUS", "SIGNS FROM", "LAST TOKEN EXPIRES"}}
	for _, k := range keys {
		end := "none signed"
		if k.TokensEndAt != nil {
			end = console.Time(*k.TokensEndAt)
		}
		table.Add(k.ID, k.Status, console.Time(k.SignsFrom), end)
	}
	return printResult(c.output, keys, table.Or("There is no key yet. The first is made when a run needs a token, or something asks for the public keys."))
}

type identityRotate struct {
	Revoke bool `help:"After a leak: sign with the new key at once, and withdraw all others."`
	consent
	remote
}

func (c *identityRotate) Run(ctx context.Context) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	if c.Revoke {
		if err := c.confirm("Revoke all keys? The tokens of runs that are under way stop working."); err != nil {
			return err
		}
	}
	k, err := server.RotateIdentityKey(ctx, c.Revoke)
	if err != nil {
		return err
	}
	return printResult(c.output, k, fmt.Sprintf("Published the key %s, which signs from %s.", k.ID, console.Time(k.SignsFrom)))
}
