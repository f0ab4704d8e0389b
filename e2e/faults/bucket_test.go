//go:build linux

package faults_test

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestServersShareABucketAndKeepNothingThemselves(t *testing.T) {
	t.Parallel()
	store := lab.StartObjectStore(t)
	config := lab.ServerConfig{Env: store.Env, Args: []string{
		"--database-url", testpg.URL(t), "--blob-url", store.URL, "--master-key-file", filepath.Join(lab.TempDir(t), "key"),
	}}
	first := lab.StartServer(t, config)
	org := first.NewOrg()
	applied, pushed := org.NewWorkspace("applied", nil), org.NewWorkspace("pushed", nil)
	applied.Apply(lab.Config(`resource "terraform_data" "kept" {}`))
	large := lab.NewState("large", 1, "small")
	large.Raw = append(large.Raw, bytes.Repeat([]byte(" "), 20<<20)...) // three parts
	pushed.PushState(large)
	first.Stop()

	org.Server = lab.StartServer(t, config)
	org.API = org.Server.TFE()
	applied, pushed = org.Workspace("applied"), org.Workspace("pushed")
	lab.Equal(t, "the resources", applied.State().Addresses(), []string{"terraform_data.kept"})
	applied.LastRun().Apply.Log().Has("Apply complete")
	lab.Equal(t, "the large state is whole", bytes.Equal(pushed.State().Raw, large.Raw), true)

	// A state that is refused only at its end has been sent in parts by then.
	broken := lab.NewState("large", 2, "broken")
	broken.Raw = append(append(broken.Raw, bytes.Repeat([]byte(" "), 9<<20)...), '}')
	pushed.Action("lock").OK()
	lab.Equal(t, "the answer to a broken state", pushed.WriteState(lab.StateWrite{State: broken}).Status, http.StatusUnprocessableEntity)
	for upload := range store.Client.ListIncompleteUploads(t.Context(), store.Bucket, "", true) {
		t.Errorf("an upload was left: %+v", upload)
	}

	objects := func() (owners string) {
		for object := range store.Client.ListObjectsIter(t.Context(), store.Bucket, minio.ListObjectsOptions{Prefix: "blobs/"}) {
			lab.Check(t, object.Err)
			owners += object.Key
		}
		return owners
	}
	lab.NewText(t, "the bucket", objects()).Has(applied.ID, pushed.ID)
	lab.Check(t, org.API.Workspaces.DeleteByID(t.Context(), pushed.ID))
	lab.Eventually(t, "the deleted workspace's blobs to go", func() bool { return !strings.Contains(objects(), pushed.ID) })
	lab.NewText(t, "the bucket", objects()).Has(applied.ID)

	for complaint, mistake := range map[string]struct{ url, variable string }{
		"Check AWS_ACCESS_KEY_ID":       {store.URL, "AWS_SECRET_ACCESS_KEY=wrong"},
		"exist. Create it":              {url: strings.Replace(store.URL, store.Bucket, "absent", 1)},
		"starts with the bucket":        {url: "s3://minio:9000/headland"},
		"cannot hold credentials":       {url: "s3://user:password@headland"},
		`it has the parameter "regoin"`: {url: store.URL + "&regoin=here"},
	} {
		command := org.Server.Command()
		command.Args, command.Env = append(command.Args, "--listen", "127.0.0.1:0", "--blob-url", mistake.url), append(command.Env, strings.Fields(mistake.variable)...)
		command.Args = append(command.Args, "--data-dir", lab.TempDir(t))
		command.Run(t).Exits(1).Has(complaint).Lacks("password")
	}
}
