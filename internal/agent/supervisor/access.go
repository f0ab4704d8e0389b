package supervisor

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/size"
)

// The limits on a download. The largest public indexes of charts have some tens of megabytes.
const (
	homeDownloadTimeout = 30 * time.Second
	maxHomeDownload     = 256 * size.MB
)

// layAccess writes the files of the job's connections and identity. They lie in privateDir, which
// is in no artifact, and is removed even from a directory that is kept for the apply.
func (j *job) layAccess(ctx context.Context) error {
	access := j.spec.Access
	if access.Obstacle != "" {
		return errors.New(access.Obstacle)
	}
	j.masker.Add(slices.Concat(access.Secrets, access.Tokens)...)
	for _, file := range access.Files {
		if file.NamesHome {
			file.Content = strings.ReplaceAll(file.Content, agentproto.HomeMark, j.dir.join(homeDir))
		}
		if err := j.writeHome(file.Path, file.Content); err != nil {
			return fmt.Errorf("writing the job's credentials: %w", err)
		}
	}
	var downloads sync.WaitGroup
	j.accessTroubles = make([]error, len(access.Downloads))
	for i, download := range access.Downloads {
		downloads.Go(func() {
			if err := j.downloadHome(ctx, download); err != nil {
				j.accessTroubles[i] = fmt.Errorf("%s could not be fetched, so its charts will not be found by the repository's name: %w", download.URL, err)
			}
		})
	}
	downloads.Wait()
	return nil
}

func inHome(name string) string { return path.Join(homeDir, path.Join("/", name)) }

func (j *job) writeHome(name, content string) error {
	name = inHome(name)
	return errors.Join(j.workdir.Root.MkdirAll(path.Dir(name), 0o700), j.workdir.Root.WriteFile(name, []byte(content), 0o600))
}

// clientTrusting returns a client that trusts ca besides the system's authorities.
func clientTrusting(ca string) *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool() // ca may be all that is needed
	}
	roots.AppendCertsFromPEM([]byte(ca))
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

// downloadHome replaces a file once all of its new content has arrived.
func (j *job) downloadHome(ctx context.Context, download agentproto.HomeDownload) error {
	ctx, cancel := context.WithTimeout(ctx, homeDownloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, download.URL, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(download.Username, download.Password)
	response, err := clientTrusting(download.CA).Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the URL again
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	name := inHome(download.Path)
	file, err := j.workdir.Root.OpenFile(name+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, maxHomeDownload.Limit(response.Body, "the file"))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return j.workdir.Root.Rename(name+".part", name)
}

// pointToAccess sets the variables by which providers find those files.
func (j *job) pointToAccess() {
	for _, key := range j.spec.Access.Unset {
		delete(j.env, key)
	}
	for _, setting := range j.spec.Access.Environment {
		value := setting.Value
		if setting.InHome {
			value = j.dir.join(inHome(value))
		}
		if setting.NamesHome {
			value = strings.ReplaceAll(value, agentproto.HomeMark, j.dir.join(homeDir))
		}
		if setting.AddsTo != "" {
			value = cmp.Or(j.env[setting.Key], setting.AddsTo) + string(os.PathListSeparator) + value
		}
		j.env[setting.Key] = value
	}
}

func (j *job) nameAccess() {
	if sources := j.spec.Access.Sources; len(sources) > 0 {
		j.say("Using %s\n", strings.Join(sources, ", "))
	}
	for _, trouble := range j.accessTroubles {
		if trouble != nil {
			j.say("Warning: %v\n", trouble)
		}
	}
}
