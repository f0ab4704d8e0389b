package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/headland-iac/headland/internal/server"
)

type serverCommand struct {
	server.Config
	jobFlags
	logFlags
}

func (c *serverCommand) Run() error {
	builtIn, err := c.agentConfig(c.logFlags)
	if err != nil {
		return err
	}
	stopping, abandoning := stopSignals()
	s := server.Server{Config: c.Config, Agent: builtIn, Log: builtIn.Log, Welcome: os.Stdout}
	return s.Run(abandoning, stopping)
}

type adminCommands struct {
	RotateKey rotateKeyCommand `cmd:"" help:"Replace the master key."`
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
