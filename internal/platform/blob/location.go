package blob

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Location is where blobs are kept: a directory, or else a part of a bucket.
type Location struct {
	Dir string

	bucket, prefix, region string
	// endpoint is nil for Amazon's own.
	endpoint *url.URL
}

// ParseLocation reads file:///DIR or s3://BUCKET/PREFIX?endpoint=URL&region=NAME.
// The endpoint and the region default to AWS's usual variables.
func ParseLocation(address string) (Location, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err == nil && u.Scheme == "file" && u.Host == "" && filepath.IsAbs(u.Path):
		return Location{Dir: u.Path}, nil
	case err != nil || u.Scheme != "s3" || u.Host == "":
		return Location{}, errors.New("it must name a directory, as file:///srv/headland/blobs does, or a bucket, as s3://headland/blobs does")
	case u.User != nil:
		return Location{}, errors.New("it cannot hold credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Port() != "":
		return Location{}, errors.New("it starts with the bucket, and not the host: write s3://BUCKET?endpoint=https://HOST:PORT")
	}
	query := u.Query()
	l := Location{
		bucket: u.Host, prefix: strings.Trim(u.Path, "/"),
		region: cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	for name := range query {
		if name != "endpoint" && name != "region" {
			return Location{}, fmt.Errorf("it has the parameter %.40q, and only endpoint and region are known", name)
		}
	}
	if endpoint := cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		endpoint = strings.TrimRight(endpoint, "/")
		if l.endpoint, err = url.Parse(endpoint); err != nil || endpoint != "https://"+l.endpoint.Host && endpoint != "http://"+l.endpoint.Host {
			return Location{}, errors.New("its endpoint must be a scheme and a host, such as https://minio.example.com:9000")
		}
	}
	return l, nil
}
