package gather

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// disk is the whole file system, since local modules may lie anywhere above a configuration.
func disk() fs.FS { return os.DirFS("/") }

// configuration is a root module, with a target for each engine that has files in it.
type configuration struct {
	// name is the directory as the user gave it, and dir its place in disk.
	name, dir string
	targets   []*target
}

// target is what one engine needs for a configuration, or for something named.
type target struct {
	engine    agentproto.Engine
	needs     *tfconfig.Needs
	lock      tfconfig.Lock
	installed []tfconfig.Installed
	// taken has the directories of the installed modules that were read.
	taken    map[string]bool
	vendored []*install.Shelf
	// places turns the paths of disk in a message into those that the user knows.
	places *strings.Replacer
}

func newTarget(engine agentproto.Engine) *target {
	return &target{engine: engine, needs: tfconfig.NewNeeds(engine), places: strings.NewReplacer()}
}

func readConfiguration(name string, engines []agentproto.Engine) (*configuration, error) {
	dir, err := locate(name)
	if err != nil {
		return nil, err
	}
	c := &configuration{name: filepath.Clean(name), dir: dir}
	places := c.places()
	if err := c.read(engines, places); err != nil {
		return nil, errors.New(places.Replace(err.Error()))
	}
	return c, nil
}

// locate follows links, so that ".." leads where it does for an engine.
func locate(name string) (string, error) {
	switch info, err := os.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no directory %s", name)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file: name the directory of a configuration, or with -o the bundle to write", name)
	}
	dir, err := filepath.Abs(name)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		_, err = os.ReadDir(dir)
	}
	return path.Clean("./" + dir), err
}

func (c *configuration) places() *strings.Replacer {
	var pairs []string
	for dir, name := c.dir, c.name; dir != "."; dir, name = path.Dir(dir), path.Join(name, "..") {
		// The name of a directory at the top could be a part of any other path.
		if strings.Contains(dir, "/") {
			pairs = append(pairs, dir+"/", strings.TrimPrefix(name+"/", "./"))
		}
	}
	return strings.NewReplacer(pairs...)
}

func (c *configuration) read(engines []agentproto.Engine, places *strings.Replacer) error {
	lock, err := tfconfig.ReadLock(disk(), c.dir)
	if err != nil {
		return err
	}
	if len(engines) == 0 {
		engines = []agentproto.Engine{engineOf(lock)}
	}
	plugins := filepath.Join("/", c.dir, install.PluginDir)
	for _, engine := range engines {
		if len(tfconfig.Files(disk(), c.dir, engine)) == 0 {
			continue
		}
		needs, err := tfconfig.Read(disk(), c.dir, engine)
		if err != nil {
			return err
		}
		installed, err := tfconfig.ReadInstalled(disk(), c.dir, engine)
		if err != nil {
			return err
		}
		c.targets = append(c.targets, &target{
			engine: engine, needs: needs, lock: lock, installed: installed, taken: map[string]bool{}, places: places,
			vendored: []*install.Shelf{install.NewShelf(plugins, os.DirFS(plugins))},
		})
	}
	if len(c.targets) == 0 {
		return fmt.Errorf("%s has no .tf files: name the directory of each root module", c.name)
	}
	return nil
}

// engineOf returns the engine that wrote a lock file, or OpenTofu if it does not show.
func engineOf(lock tfconfig.Lock) agentproto.Engine {
	hosts := map[string]bool{}
	for source := range lock {
		hosts[source.Host] = true
	}
	if hosts[tfconfig.RegistryHost(agentproto.Terraform)] && !hosts[tfconfig.RegistryHost(agentproto.OpenTofu)] {
		return agentproto.Terraform
	}
	return agentproto.OpenTofu
}

// addConfiguration serves a configuration for each engine that can run it, of which there must be one.
func (g *gatherer) addConfiguration(ctx context.Context, c *configuration) error {
	var unfit []error
	for _, t := range c.targets {
		err := g.addTarget(ctx, t)
		if err == nil {
			continue
		}
		explained := errors.New(t.places.Replace(err.Error()))
		if !errors.Is(err, errUnfit) {
			return explained
		}
		unfit = append(unfit, explained)
		g.omit(t.engine.Title()+" for "+c.name, explained.Error())
	}
	if len(unfit) == len(c.targets) {
		return errors.Join(unfit...)
	}
	return nil
}

func (g *gatherer) addTarget(ctx context.Context, t *target) error {
	// Nothing is fetched for an engine that the root module rules out.
	if _, err := g.chooseEngines(ctx, t); err != nil {
		return err
	}
	if err := g.addModules(ctx, t); err != nil {
		return err
	}
	packages, err := g.chooseEngines(ctx, t) // the modules have their say too
	if err != nil {
		return err
	}
	if err := g.addProviders(ctx, t); err != nil {
		return err
	}
	return g.addEngines(ctx, packages)
}

// lockedSources returns the providers of the lock file that the engine takes notice of.
func (t *target) lockedSources() (addresses []string) {
	for source := range t.lock {
		if t.engine == agentproto.OpenTofu || source.Host != tfconfig.RegistryHost(agentproto.OpenTofu) {
			addresses = append(addresses, source.String())
		}
	}
	return addresses
}
