package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	// partSize is what an upload keeps in memory, so that a request can be repeated. S3 allows 10,000 parts.
	partSize = 8 << 20
	// attempts are few, since the server's own clients repeat what fails.
	attempts = 4
	// callTimeout bounds a request with one part, against a store that has stopped reading.
	callTimeout = 2 * time.Minute
)

// bucket is a shelf in an S3-compatible store.
type bucket struct {
	client       minio.Core
	name, prefix string
}

func newBucket(l Location) (*bucket, error) {
	client, name, prefix, err := l.Bucket()
	if err != nil {
		return nil, fmt.Errorf("the blob store's endpoint: %w", err)
	}
	return &bucket{client: *client, name: name, prefix: prefix}, nil
}

// Bucket returns a client for an s3:// location, with the credentials that AWS's own tools would find.
func (l Location) Bucket() (client *minio.Core, name, prefix string, err error) {
	// A store other than Amazon's does not know an instance's role.
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if l.endpoint == nil || strings.HasSuffix(l.endpoint.Hostname(), ".amazonaws.com") || os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		sources = append(sources, &credentials.IAM{Client: &http.Client{Timeout: 10 * time.Second}})
	}
	endpoint := cmp.Or(l.endpoint, &url.URL{Scheme: "https", Host: "s3.amazonaws.com"})
	client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(sources), Secure: endpoint.Scheme == "https", Region: l.region, MaxRetries: attempts,
	})
	return client, l.bucket, l.prefix, err
}

func (b *bucket) object(key Key) string { return path.Join(b.prefix, string(key)) }

// explain names the bucket and, for what an administrator must mend, the way to do so.
func (b *bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	var advice string
	answer := minio.ToErrorResponse(err)
	if _, silent := errors.AsType[net.Error](err); silent || answer.StatusCode >= http.StatusInternalServerError {
		err = &errs.Outage{Message: "the server cannot reach its blob store", Cause: err}
	}
	if answer.StatusCode == http.StatusInsufficientStorage || strings.Contains(answer.Code, "QuotaExceeded") {
		err = &errs.Outage{Message: "the blob store is full", Cause: answer, Full: true}
	}
	switch answer.Code {
	case minio.NoSuchBucket:
		advice = " Create it, or correct --blob-url."
	case minio.AccessDenied, minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch:
		advice = " Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role, and that they may get, put, list and delete objects."
	}
	if advice != "" && !strings.HasSuffix(err.Error(), ".") { // stores differ in that
		advice = "." + advice
	}
	return fmt.Errorf("bucket %s at %s: %w%s", b.name, b.client.EndpointURL().Host, err, advice)
}

func (b *bucket) write(ctx context.Context, key Key, fill func(io.Writer) error) error {
	u := &upload{ctx: ctx, bucket: b, object: b.object(key)}
	err := fill(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil && u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = b.client.AbortMultipartUpload(ctx, b.name, u.object, u.id) // the bucket's lifecycle rule clears what this cannot
	}
	return err
}

// upload sends a small blob in one request, and a large one in parts.
type upload struct {
	ctx        context.Context
	bucket     *bucket
	object, id string
	pending    []byte
	parts      []minio.CompletePart
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(u.pending) == partSize {
			if err := u.call(u.sendPart); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), partSize-len(u.pending))
		u.pending, rest = append(u.pending, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *upload) call(request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(u.ctx, callTimeout)
	defer cancel()
	return u.bucket.explain(request(ctx))
}

// checksum lets the store refuse what was damaged on the way.
func (u *upload) checksum() string {
	sum := md5.Sum(u.pending)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart(ctx context.Context) (err error) {
	b := u.bucket
	if u.id == "" {
		if u.id, err = b.client.NewMultipartUpload(ctx, b.name, u.object, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	part, err := b.client.PutObjectPart(ctx, b.name, u.object, u.id, len(u.parts)+1, bytes.NewReader(u.pending), int64(len(u.pending)),
		minio.PutObjectPartOptions{Md5Base64: u.checksum(), DisableContentSha256: true})
	if err == nil {
		u.parts, u.pending = append(u.parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag}), u.pending[:0]
	}
	return err
}

func (u *upload) finish() error {
	return u.call(func(ctx context.Context) error {
		b := u.bucket
		if u.id == "" {
			_, err := b.client.PutObject(ctx, b.name, u.object, bytes.NewReader(u.pending), int64(len(u.pending)), u.checksum(), "",
				minio.PutObjectOptions{DisableContentSha256: true})
			return err
		}
		if err := u.sendPart(ctx); err != nil {
			return err
		}
		_, err := b.client.CompleteMultipartUpload(ctx, b.name, u.object, u.id, u.parts, minio.PutObjectOptions{})
		return err
	})
}

func (b *bucket) open(ctx context.Context, key Key) (io.ReadCloser, error) {
	content, _, _, err := b.client.GetObject(ctx, b.name, b.object(key), minio.GetObjectOptions{})
	return content, b.explain(err)
}

func (b *bucket) remove(ctx context.Context, keyOrOwner Key) error {
	if strings.Contains(string(keyOrOwner), "/") {
		return b.explain(b.client.RemoveObject(ctx, b.name, b.object(keyOrOwner), minio.RemoveObjectOptions{}))
	}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.object(keyOrOwner) + "/", Recursive: true}) {
		if object.Err != nil {
			return b.explain(object.Err)
		}
		if err := b.client.RemoveObject(ctx, b.name, object.Key, minio.RemoveObjectOptions{}); err != nil {
			return b.explain(err)
		}
	}
	return ctx.Err() // which ends the list with no error of its own
}
