package lab

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/headland-iac/headland/internal/testport"
)

const minioUser, minioPassword = "headland", "Only-for-tests-1"

// An ObjectStore is a real MinIO with one bucket.
type ObjectStore struct {
	Client *minio.Client
	// URL is a --blob-url, and Env the credentials that go with it.
	Bucket, URL string
	Env         []string

	process *Process
}

// URLOf returns a --blob-url for another part of the bucket.
func (s *ObjectStore) URLOf(prefix string) string {
	return strings.Replace(s.URL, "/blobs?", "/"+prefix+"?", 1)
}

// Kill ends MinIO.
func (s *ObjectStore) Kill() { s.process.kill() }

// StartObjectStore starts one for this test alone, with further settings in env.
func StartObjectStore(t testing.TB, env ...string) *ObjectStore {
	t.Helper()
	port, err := testport.Free()
	Check(t, err)
	address, dir := fmt.Sprintf("127.0.0.1:%d", port), TempDir(t)
	process := Command{Path: Tool(t, "minio", "minio"), Args: []string{"server", dir + "/data", "--address", address}, Env: append([]string{
		"HOME=" + dir, "MINIO_ROOT_USER=" + minioUser, "MINIO_ROOT_PASSWORD=" + minioPassword, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
	}, env...)}.Start(t)
	Eventually(t, "MinIO to answer", func() bool {
		if !process.running() {
			t.Fatalf("MinIO has exited:\n%s", excerpt(process.output()))
		}
		answer, err := http.Get("http://" + address + "/minio/health/cluster")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
	s := &ObjectStore{
		Bucket: "headland", URL: "s3://headland/blobs?endpoint=http://" + address, process: process,
		Env: []string{"AWS_ACCESS_KEY_ID=" + minioUser, "AWS_SECRET_ACCESS_KEY=" + minioPassword},
	}
	s.Client, err = minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(minioUser, minioPassword, "")})
	Check(t, err)
	Check(t, s.Client.MakeBucket(t.Context(), s.Bucket, minio.MakeBucketOptions{}))
	return s
}
