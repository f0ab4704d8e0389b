package cli

import (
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
