//go:build linux

package faults_test

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func masterKeyFile(server *lab.Server) string { return filepath.Join(server.DataDir, "master.key") }

func newMasterKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}

func rotateKey(t *testing.T, server *lab.Server, args ...string) lab.Result {
	t.Helper()
	own := server.Command().Args
	if i := slices.Index(own, "--database-url"); i >= 0 {
		args = append(args, own[i:i+2]...)
	}
	return lab.Command{Path: lab.Binary(), Args: append([]string{"admin", "rotate-key", "--data-dir", server.DataDir}, args...)}.Run(t)
}

// refusesToStart runs a stopped server's command, which must fail.
func refusesToStart(t *testing.T, server *lab.Server) lab.Text {
	t.Helper()
	command := server.Command()
	command.Args = append(command.Args, "--listen", "127.0.0.1:0")
	return command.Run(t).Exits(1).Text
}

func echoing(round string) lab.Files {
	return lab.Config(`
variable "password" {}
variable "key" {}
output "secret" { value = "` + round + ` ${var.password}" }`)
}

func TestEverythingIsReadableAfterTheKeyIsRotated(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		lab.Cases(t, map[string]bool{"stopped": false, "running": true}, func(t *testing.T, running bool) {
			server := lab.StartServer(t, lab.ServerConfig{Postgres: postgres})
			ws := addSecrets(server.NewOrg().NewWorkspace("app", nil))
			earlier := ws.Apply(echoing("before"))
			old := lab.ReadFile(t, masterKeyFile(server))

			if !running {
				server.Stop().Exits(0)
			}
			rotateKey(t, server).Exits(0).Has("rotated", masterKeyFile(server))
			if !running {
				server.Start()
			}
			ws.Apply(echoing("between"))
			waiting := ws.StartPlan(echoing("after")).Await(tfe.RunPlanned)
			server.Stop().Exits(0)

			current := lab.ReadFile(t, masterKeyFile(server))
			lab.Files{"master.key": old}.Write(t, server.DataDir)
			refusesToStart(t, server).Has("master key", "is wrong")
			lab.Files{"master.key": current}.Write(t, server.DataDir)
			server.Start()
			waiting.Action("apply").OK()
			waiting.Await(tfe.RunApplied)
			earlier.Apply.Log().Has("Apply complete")
			var outputs []any
			for _, state := range ws.StateHistory() {
				outputs = append(outputs, state.Outputs["secret"].Value)
			}
			lab.Equal(t, "outputs of every state", outputs, []any{"after " + password, "between " + password, "before " + password})
		})
	})
}

func TestKeyIsRotatedToOneThatIsGiven(t *testing.T) {
	t.Parallel()
	server, dir := ownServer(t), lab.TempDir(t)
	ws := server.NewOrg().NewWorkspace("app", nil)
	ws.PushState(lab.NewState("ours", 1, "kept"))
	server.Stop()
	lab.Files{"short": "c2hvcnQ=", "good": newMasterKey()}.Write(t, dir)

	rotateKey(t, server, "--new-key-file", filepath.Join(dir, "short")).Exits(1).Has("is not a master key")
	rotateKey(t, server, "--new-key-file", filepath.Join(dir, "good")).Exits(0)
	refusesToStart(t, server).Has("is wrong", "--master-key-file")
	lab.Check(t, os.Rename(filepath.Join(dir, "good"), masterKeyFile(server)))
	server.Start()
	lab.Equal(t, "output", ws.State().Outputs["note"].Value, "kept")
}

func TestServerRefusesToStartWithoutItsMasterKey(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	server.Stop()
	file := masterKeyFile(server)
	right := lab.ReadFile(t, file)

	lab.Check(t, os.Remove(file))
	refusesToStart(t, server).Has(file, "is missing", "--master-key-file")
	rotateKey(t, server).Exits(1).Has("is missing")
	if _, err := os.Stat(file); err == nil {
		t.Error("a new key was generated in the lost one's place")
	}
	for content, want := range map[string]string{newMasterKey(): "is wrong", "garbage": "is not a master key"} {
		lab.Files{"master.key": content}.Write(t, server.DataDir)
		refusesToStart(t, server).Has(file, want)
		rotateKey(t, server).Exits(1).Has(want)
	}
	lab.Files{"master.key": right}.Write(t, server.DataDir)
	server.Start()
}
