package web

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

// upload sends an engine's zip, which is past the limit of other forms.
func (b browser) upload(filename, version string) (status int, page string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	b.check(form.WriteField("version", version))
	file, err := form.CreateFormFile("file", filename)
	b.check(err)
	archive := zip.NewWriter(file)
	program, err := archive.Create("tofu")
	b.check(err)
	_, err = io.CopyN(program, rand.Reader, 100_000)
	b.check(errors.Join(err, archive.Close(), form.Close()))
	answer := b.send("POST /admin/mirror/engines", body.String(), "Content-Type", form.FormDataContentType())
	return answer.Code, answer.Body.String()
}

func TestAnAdministratorUploadsAnEngine(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		const name = "tofu_1.9.1_linux_arm64.zip"
		s := newSite(t, database)
		admin := s.signIn("root", true)
		for _, c := range []struct {
			by                browser
			filename, version string
			status            int
			says              string
		}{
			{s.signIn("someone", false), name, "", http.StatusForbidden, ""},
			{admin, "download.zip", "", http.StatusUnprocessableEntity, "name does not tell"},
			{admin, "", "", http.StatusUnprocessableEntity, "must be chosen"},
			{admin, name, strings.Repeat("9", 10_000), http.StatusBadRequest, "past the limit"},
			{admin, name, "", http.StatusSeeOther, ""},
			{admin, name, "", http.StatusConflict, "overwrites nothing"},
			{admin, name, " 1.9.2 ", http.StatusSeeOther, ""},
		} {
			if status, page := c.by.upload(c.filename, c.version); status != c.status || !strings.Contains(page, c.says) {
				t.Errorf("%q as %.20q: got %d, want %d and %q", c.filename, c.version, status, c.status, c.says)
			}
		}
		if page := admin.send("GET /mirror", "").Body.String(); !strings.Contains(page, "tofu 1.9.1 for linux_arm64") || !strings.Contains(page, "tofu 1.9.2 for linux_arm64") {
			t.Errorf("the page lacks a build:\n%s", page)
		}
	})
}
