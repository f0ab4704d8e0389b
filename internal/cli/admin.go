package cli

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/server"
)

type adminCommands struct {
	Link      adminLinkCommand  `cmd:"" help:"Print a link that signs a user in once, within an hour."`
	Token     adminTokenCommand `cmd:"" help:"Print a new API token for a user."`
	Promote   promoteCommand    `cmd:"" help:"Make a user a site administrator, creating or unsuspending them if need be."`
	RotateKey rotateKeyCommand  `cmd:"" help:"Replace the master key."`

	Backup  backupCommand  `cmd:"" help:"Write all rows and blobs to one file, while the server runs."`
	Restore restoreCommand `cmd:"" help:"Fill a new data directory, or a new database and bucket, from a backup."`
	Verify  verifyCommand  `cmd:"" help:"Check that every blob is there and matches its row's checksum, and that every secret decrypts."`
	Move    moveCommand    `cmd:"" help:"Move a stopped server's data from SQLite and disk to PostgreSQL and S3."`
}

// hostUser is the user whom a command on the server's host is for.
type hostUser struct {
	User string `arg:"" optional:"" default:"admin" help:"A username or an email (${default})."`
	server.Storage
	output
}

type adminLinkCommand struct {
	hostUser
	URL string `placeholder:"URL" help:"The server's address. Default: the one that it last started with."`
}

func (c *adminLinkCommand) Run() error {
	link, err := c.SignInLink(context.Background(), c.User, c.URL)
	if err != nil {
		return err
	}
	return printResult(c.output, struct {
		URL string `json:"url"`
	}{link}, link)
}

type adminTokenCommand struct{ hostUser }

func (c *adminTokenCommand) Run() error {
	token, err := c.IssueToken(context.Background(), c.User)
	if err != nil {
		return err
	}
	return printResult(c.output, struct {
		ID        string  `json:"id"`
		Token     string  `json:"token"`
		ExpiresAt db.Time `json:"expired-at"`
	}{token.ID, token.Secret, token.ExpiresAt}, token.Secret)
}

type promoteCommand struct{ hostUser }

func (c *promoteCommand) Run() error {
	username, err := c.Promote(context.Background(), c.User)
	if err != nil {
		return err
	}
	return printResult(c.output, struct {
		Username string `json:"username"`
	}{username}, fmt.Sprintf("%s administers the site. To sign in, run `headland admin link %[1]s`.", username))
}

type rotateKeyCommand struct {
	server.Storage
	NewKeyFile string `type:"path" placeholder:"FILE" help:"Use the key in this file, and leave the old file alone. Without it, a key is generated in the old one's place."`
	output
}

func (c *rotateKeyCommand) Run() error {
	file, err := c.RotateKey(context.Background(), c.NewKeyFile)
	if err != nil {
		return err
	}
	return printResult(c.output, struct {
		File string `json:"master-key-file"`
	}{file}, fmt.Sprintf("The master key was rotated, and is in %s.\nBack it up, and keep the old one for as long as you keep older backups. "+
		"Restart each server with it, so that new data uses new keys.", file))
}
