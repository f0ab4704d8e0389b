// Command headland is the server, the agent and the client commands in one binary.
package main

import (
	"os"

	"github.com/headland-iac/headland/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
