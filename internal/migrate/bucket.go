package migrate

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/headland-iac/headland/internal/platform/blob"
)

// Bucket is what the s3 backend has written: KEY for the default workspace, and
// WORKSPACE_KEY_PREFIX/NAME/KEY for each of the others.
type Bucket struct {
	client *minio.Core
	// key is that of one configuration, or a directory of them.
	name, key, workspacePrefix string
	states                     looseStates
}

// OpenBucket takes s3://BUCKET/KEY?endpoint=URL&region=NAME.
func OpenBucket(address, workspacePrefix string) (*Bucket, error) {
	location, err := blob.ParseLocation(address)
	if err != nil {
		return nil, fmt.Errorf("the source is not valid: %w", err)
	}
	b := &Bucket{workspacePrefix: strings.Trim(workspacePrefix, "/") + "/", states: looseStates{}}
	b.client, b.name, b.key, err = location.Bucket()
	return b, err
}

// Survey implements Source.
func (b *Bucket) Survey(ctx context.Context) (*Organization, error) {
	seen := map[string]bool{}
	for _, prefix := range []string{b.key, b.workspacePrefix} {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if object.Err != nil {
				return nil, fmt.Errorf("listing the bucket %s at %s: %w Check the endpoint, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", b.name, b.client.EndpointURL().Host, object.Err)
			}
			if !seen[object.Key] {
				seen[object.Key] = true
				b.consider(object.Key)
			}
		}
	}
	if len(b.states) == 0 {
		return nil, fmt.Errorf("the bucket %s has no state at %q, and no %s file beneath it: check the key and --workspace-key-prefix", b.name, b.key, stateSuffix)
	}
	return b.states.organization(), nil
}

func (b *Bucket) consider(object string) {
	key, workspace := object, ""
	if rest, ok := strings.CutPrefix(object, b.workspacePrefix); ok && object != b.key && strings.Contains(rest, "/") {
		workspace, key, _ = strings.Cut(rest, "/")
	}
	if key == b.key && key != "" {
		b.states.add(object, "", workspace)
	} else if rest, ok := strings.CutPrefix(key, b.key+"/"); (ok || b.key == "") && strings.HasSuffix(key, stateSuffix) {
		b.states.add(object, rest, workspace)
	}
}

// Workspace implements Source.
func (b *Bucket) Workspace(ctx context.Context, name string) (*Workspace, error) {
	key, err := b.states.file(name)
	return describeLoose(ctx, History{Versions: []Version{b.version(minio.ObjectInfo{Key: key})}}, err)
}

// History implements Source.
func (b *Bucket) History(ctx context.Context, name string) (h History, err error) {
	key, err := b.states.file(name)
	if err != nil {
		return h, err
	}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: key, Recursive: true, WithVersions: true}) {
		switch code := minio.ToErrorResponse(object.Err).Code; {
		case code == minio.AccessDenied || code == minio.NotImplemented:
			current, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
			current.VersionID = "" // reading by version needs a right of its own
			return History{Versions: []Version{b.version(current)}, Notes: []string{"only the current state is copied, since its versions cannot be listed: " + object.Err.Error()}}, err
		case object.Err != nil:
			return h, fmt.Errorf("listing the versions of %s: %w", key, object.Err)
		case object.Key != key:
		case object.IsDeleteMarker && object.IsLatest:
			return h, fmt.Errorf("%s has just been deleted", key)
		case !object.IsDeleteMarker && object.Size > 0:
			h.Versions = append(h.Versions, b.version(object))
		}
	}
	slices.Reverse(h.Versions)
	return h, nil
}

// version leaves the checksum to be computed: an ETag is none for an object that is encrypted, or came in parts.
func (b *Bucket) version(object minio.ObjectInfo) Version {
	name := object.Key
	if object.ETag != "" {
		name += " (" + object.ETag + ")"
	}
	return Version{Name: name, CreatedAt: object.LastModified, content: func(ctx context.Context, read func(io.Reader) error) error {
		file, _, _, err := b.client.GetObject(ctx, b.name, object.Key, minio.GetObjectOptions{VersionID: object.VersionID})
		if err != nil {
			return err
		}
		defer file.Close()
		return read(asSaved(file))
	}}
}

// lockFile is what the engines write, and show to whoever finds it.
type lockFile struct {
	ID, Operation, Who, Info string
	Created                  time.Time
}

// Lock implements Locker, for backends with use_lockfile.
func (b *Bucket) Lock(ctx context.Context, name string) error {
	key, err := b.states.file(name)
	if err != nil {
		return err
	}
	key += ".tflock"
	text := encode(lockFile{ID: rand.Text(), Operation: "migrate", Who: "headland", Info: movedReason, Created: time.Now().UTC()})
	options := minio.PutObjectOptions{ContentType: "application/json"}
	options.SetMatchETagExcept("*")
	_, err = b.client.Client.PutObject(ctx, b.name, key, bytes.NewReader(text), int64(len(text)), options)
	if minio.ToErrorResponse(err).Code != minio.PreconditionFailed {
		return err
	}
	var held lockFile
	err = b.version(minio.ObjectInfo{Key: key}).content(ctx, func(r io.Reader) error { return json.NewDecoder(r).Decode(&held) })
	if err == nil && held.Info != movedReason {
		err = fmt.Errorf("%s holds %s, for %s", held.Who, key, held.Operation)
	}
	return err
}
