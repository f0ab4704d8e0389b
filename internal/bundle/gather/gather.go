// Package gather works out what runs of some configurations will ask the mirror
// for, and fetches it for a bundle. It needs no server and no engine.
package gather

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

const (
	// askTimeout bounds all but downloads.
	askTimeout      = time.Minute
	downloadTimeout = 2 * time.Hour
	downloadTries   = 3
)

// Progress is told of one step at a time, and is written what that step downloads.
type Progress interface {
	io.Writer
	Begin(label string)
	End(outcome string)
}

// Means are what Gather works with.
type Means struct {
	upstream.Flags
	Network  *outbound.Network
	Cache    *Cache
	Progress Progress
}

// Omission is something that a configuration needs, and the bundle will not have.
type Omission struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Result is what was gathered. The items' archives are in the cache.
type Result struct {
	Items   []bundle.Item
	LeftOut []Omission
}

type gatherer struct {
	Request
	Means
	client *upstream.Client
	sites  map[agentproto.Engine]upstream.Site
	// scratch has the files of the modules.
	scratch string

	items   map[bundle.Key]bundle.Item
	leftOut []Omission

	// Each list is asked for once, so that all configurations choose from the same.
	platforms      map[string]map[string][]string
	moduleVersions map[string][]string
}

// Gather fetches all that a request needs, or fails.
func Gather(ctx context.Context, request Request, means Means) (Result, error) {
	if err := errors.Join(request.check(), means.CheckUpstreams()); err != nil {
		return Result{}, err
	}
	sites, err := means.Sites()
	if err != nil {
		return Result{}, err
	}
	// A slip in the last directory should not show only after the downloads of the first.
	configurations := make([]*configuration, len(request.Dirs))
	for i, dir := range request.Dirs {
		if configurations[i], err = readConfiguration(dir, request.engines()); err != nil {
			return Result{}, err
		}
	}
	scratch, err := os.MkdirTemp(means.Cache.dir, scratchPattern)
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(scratch)
	limits := outbound.Limits{Timeout: downloadTimeout, MaxAnswer: max(means.MaxMirrorSize, size.GB), Redirects: 5}
	g := &gatherer{
		Request: request, Means: means, client: upstream.New(means.Network.Client(limits), means.MirrorUpstream), sites: sites, scratch: scratch,
		items: map[bundle.Key]bundle.Item{}, platforms: map[string]map[string][]string{}, moduleVersions: map[string][]string{},
	}
	for _, c := range configurations {
		if err := g.addConfiguration(ctx, c); err != nil {
			return Result{}, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if err := g.addNamed(ctx); err != nil {
		return Result{}, err
	}
	return Result{slices.SortedFunc(maps.Values(g.items), func(a, b bundle.Item) int { return a.Compare(b.Key) }), g.leftOut}, nil
}

func (g *gatherer) omit(what, why string) {
	if omission := (Omission{what, why}); !slices.Contains(g.leftOut, omission) {
		g.leftOut = append(g.leftOut, omission)
	}
}

// barred says why a provider, or a module by its first three parts, is not fetched. It is "" if it is.
func (g *gatherer) barred(source provider.Source) string {
	matches := func(p provider.Pattern) bool { return p.Matches(source) }
	switch {
	case slices.ContainsFunc(g.Skip, matches):
		return "--skip names it"
	case slices.ContainsFunc(g.MirrorAllow, matches):
		return ""
	}
	var allowed string
	for _, pattern := range g.MirrorAllow {
		allowed += string(pattern) + ","
	}
	return fmt.Sprintf("its registry is taken for a private one. If it needs no token, pass --mirror-allow '%s%s/*/*'", allowed, source.Host)
}

// ask bounds a call that downloads no archive.
func ask[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return call(ctx)
}

// list is ask for an answer that is kept under a name.
func list[T any](ctx context.Context, kept map[string]T, name string, call func(context.Context) (T, error)) (T, error) {
	if answer, ok := kept[name]; ok {
		return answer, nil
	}
	answer, err := ask(ctx, call)
	if err == nil {
		kept[name] = answer
	}
	return answer, err
}

// builtFor returns the versions that have a platform.
func builtFor(platform string, platforms map[string][]string) (versions []string) {
	for version := range platforms {
		if slices.Contains(platforms[version], platform) {
			versions = append(versions, version)
		}
	}
	return versions
}

// add puts an item into the bundle, unless it is there. obtain completes it, and says whether that took a download.
func (g *gatherer) add(key bundle.Key, obtain func(*bundle.Item) (downloaded bool, _ error)) (bundle.Item, error) {
	if item, added := g.items[key]; added {
		return item, nil
	}
	g.Progress.Begin(key.String())
	item := bundle.Item{Key: key}
	switch downloaded, err := obtain(&item); {
	case err != nil:
		g.Progress.End("failed")
		return item, fmt.Errorf("fetching %s %s: %w", key.Kind, key, err)
	case downloaded:
		g.Progress.End("downloaded, " + size.Rough(item.Size))
	default:
		g.Progress.End("cached, " + size.Rough(item.Size))
	}
	g.items[key] = item
	return item, nil
}

// addSigned is add for an engine or a provider. The signature is checked anew
// each time, and the cache saves only the download.
func (g *gatherer) addSigned(ctx context.Context, key bundle.Key, find func(context.Context) (*upstream.Offer, error)) (bundle.Item, error) {
	return g.add(key, func(item *bundle.Item) (bool, error) {
		offer, err := ask(ctx, find)
		if err != nil {
			return false, err
		}
		item.SHA256, item.SigningKeyID, item.Proof = offer.Sum(), offer.KeyID, offer.Proof
		if g.Cache.find(item) {
			return false, nil
		}
		return true, g.download(item, func(w io.Writer) error { return offer.Download(ctx, w, g.MaxMirrorSize) })
	})
}

// download fills the cache, and starts again what was cut short.
func (g *gatherer) download(item *bundle.Item, fetch func(io.Writer) error) error {
	for try := 1; ; try++ {
		err := g.Cache.fill(item, func(w io.Writer) error { return fetch(io.MultiWriter(w, g.Progress)) })
		if try == downloadTries || !errors.Is(err, upstream.ErrCutShort) {
			return err
		}
		g.Progress.End("cut short, trying again")
		g.Progress.Begin(item.String())
	}
}
