package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// chooseEngine finds the engine of a plan, once its configuration is there.
func (j *job) chooseEngine(ctx context.Context) error {
	need := agentproto.Need{Wanted: j.spec.Engine}
	if config, err := j.workdir.Root.OpenRoot(configDir); err == nil {
		defer config.Close()
		// The engine says better what is wrong with a file.
		needs, _ := tfconfig.Read(config.FS(), filepath.Join(".", j.spec.WorkingDirectory), j.spec.Engine.Engine)
		for _, c := range needs.Engine {
			need.Required = append(need.Required, agentproto.Requirement{Constraint: c.Text, File: c.File})
		}
	}
	if binary, found := engine.Choose(j.Engines, need); found {
		j.useEngine(binary, "")
		return nil
	}
	if err := need.Check(); err != nil {
		return err
	}
	supply, err := j.server.SupplyEngine(ctx, agentproto.EngineRequest{Need: need, Platform: install.Platform})
	if err != nil {
		return fmt.Errorf("this run needs %s, and the agent has %s on its PATH: %w", need, j.ownEngines(), err)
	}
	return j.installEngine(ctx, supply)
}

func (j *job) ownEngines() string {
	var names []string
	for _, binary := range j.Engines {
		names = append(names, binary.String())
	}
	return cmp.Or(strings.Join(slices.Compact(names), ", "), "no engine")
}

// recallEngine finds the very program that made the plan: on PATH, in the cache, or on the server.
func (j *job) recallEngine(ctx context.Context) error {
	build, pin := j.spec.Engine, j.spec.Pin
	for _, binary := range j.Engines {
		if binary.Satisfies(build) && binary.SHA256 == pin.Program {
			j.useEngine(binary, "")
			return nil
		}
	}
	store := cache.Cache{Dir: j.Home.cache(), Limit: j.CacheSize}
	if entry, err := store.Hold(ctx, pin.Archive, func(_, _ string) (string, error) { return "", fs.ErrNotExist }); err == nil {
		j.holdings.add(entry)
		j.useEngine(cachedEngine(build, pin.Program, entry), pin.Archive)
		return nil
	}
	request := agentproto.EngineRequest{Need: agentproto.Need{Wanted: build}, Platform: install.Platform, Program: pin.Program}
	supply, err := j.server.SupplyEngine(ctx, request)
	if err != nil {
		return fmt.Errorf("nothing was applied, since this agent cannot get the build of %s that made the plan (SHA-256 %s). Start a new run. It is not on PATH, and %w",
			build, pin.Program, err)
	}
	return j.installEngine(ctx, supply)
}

func (j *job) installEngine(ctx context.Context, supply agentproto.EngineSupply) error {
	build := agentproto.Build{Engine: j.spec.Engine.Engine, Version: supply.Version}
	j.openLog(build.Version)
	if supply.Warning != "" {
		j.say("Warning: %s", sentence(supply.Warning))
	}
	entry, err := j.hold(ctx, build.String(), supply.Supply)
	if err == nil {
		j.useEngine(cachedEngine(build, supply.Program, entry), supply.SHA256)
	}
	return err
}

func cachedEngine(build agentproto.Build, program string, entry *cache.Entry) engine.Binary {
	return engine.Binary{Build: build, Path: filepath.Join(entry.Path, string(build.Engine)), SHA256: program}
}

// useEngine settles the job's engine. archive is the SHA-256 of its supply, if it came as one.
func (j *job) useEngine(binary engine.Binary, archive string) {
	j.binary = binary
	j.outcome.EngineVersion, j.outcome.Pin = binary.Version, agentproto.Pin{Program: binary.SHA256, Archive: archive}
	j.openLog(binary.Version)
	if archive != "" {
		j.runner.grant(filepath.Dir(binary.Path))
	}
}

// engineOnPath lets hooks and provisioners call an engine from the cache by its name.
func (j *job) engineOnPath() {
	if j.outcome.Pin.Archive != "" {
		j.env["PATH"] = strings.Join(append([]string{filepath.Dir(j.binary.Path)}, filepath.SplitList(j.env["PATH"])...), string(filepath.ListSeparator))
	}
}

// openLog names the engine, with its version if one was found, unless that has been
// done. It writes three lines, since the CLIs drop that many from an apply's log.
func (j *job) openLog(version string) {
	j.opening.Do(func() {
		title := j.spec.Engine.Engine.Title()
		if version != "" {
			title += " v" + version
		}
		j.say("%s\non agent %s\n", title, j.AgentName)
		j.nameAccess()
	})
}
