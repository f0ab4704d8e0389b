package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// selection finds a package for each of a job's providers, in the order of the origins.
type selection struct {
	*job
	lock     tfconfig.Lock
	vendored *install.Shelf
	// mirrors are the agent's, by their paths.
	mirrors map[string]*install.Shelf

	// remote are the wants that nothing on the agent meets.
	remote  []install.Want
	choices []install.Choice
	// entries has the cache's entry of each served choice.
	entries  map[provider.Source]*cache.Entry
	problems []error
}

func (j *job) newSelection(lock tfconfig.Lock) *selection {
	s := &selection{job: j, lock: lock, mirrors: map[string]*install.Shelf{}, entries: map[provider.Source]*cache.Entry{}}
	dir := j.workdir.Path(install.PluginDir)
	if j.spec.PluginDirectory != "" {
		dir = path.Join(configDir, j.spec.PluginDirectory)
	}
	files, _ := fs.Sub(j.workdir.Root.FS(), dir) // the server has checked the path
	s.vendored = install.NewShelf(j.dir.join(dir), files)
	for _, m := range j.Installation.Methods {
		if m.Kind == engine.FilesystemMirror && m.Path != "" {
			s.mirrors[m.Path] = install.NewShelf(m.Path, os.DirFS(m.Path))
		}
	}
	return s
}

// checkPluginDirectory keeps a slip in the setting from going unnoticed, and another build from being used.
func (j *job) checkPluginDirectory() error {
	if info, err := j.workdir.Root.Stat(path.Join(configDir, j.spec.PluginDirectory)); err != nil || !info.IsDir() {
		return fmt.Errorf("the plugin directory %q is not in the configuration: give its path from the top in the workspace's plugin-directory, "+
			"and see that .terraformignore does not leave it out", j.spec.PluginDirectory)
	}
	return nil
}

// add meets a want from the agent's own disk, or leaves it for complete.
func (s *selection) add(want install.Want) {
	// A build that came with the configuration is there for a reason, so no other takes its place.
	if finds := install.Search(want.Want, s.vendored); len(finds) > 0 {
		finds[0].MakeExecutable(s.workdir.Root)
		s.problems = append(s.problems, s.take(finds[0], install.Vendored))
		return
	}
	for _, find := range install.Search(want.Want, s.mirrorsOf(want.Source)...) {
		err := s.take(find, install.Mirrored)
		if err == nil {
			return
		}
		s.evidence.passedOver = append(s.evidence.passedOver, mismatch{want.Source, err})
		s.say("The agent's %s does not match %s, and is passed over.", find.Path, tfconfig.LockFile)
	}
	if !s.takeOverride(want.Want) {
		s.remote = append(s.remote, want)
	}
}

func (s *selection) mirrorsOf(source provider.Source) (shelves []*install.Shelf) {
	for _, m := range s.Installation.Methods {
		if shelf := s.mirrors[m.Path]; shelf != nil && m.Covers(s.binary.Engine, source) {
			shelves = append(shelves, shelf)
		}
	}
	return shelves
}

// take chooses a package on the agent, if the lock file admits it.
func (s *selection) take(find install.Find, origin install.Origin) (err error) {
	choice := install.Choice{Local: find.Local, Origin: origin}
	if install.Checks(s.lock, find.Package) {
		if choice.Hashes, err = find.Hashes(); err != nil {
			return fmt.Errorf("provider %s cannot be used: %w", choice, err)
		}
	}
	return s.choose(choice)
}

func (s *selection) choose(choice install.Choice) error {
	err := choice.Check(s.lock, s.binary.Engine)
	if err == nil {
		s.choices = append(s.choices, choice)
	}
	return err
}

func (s *selection) takeOverride(want provider.Want) bool {
	dir, version := s.Installation.Override(s.binary.Engine, want.Source), install.StandInVersion(want)
	return dir != "" && version != "" && s.choose(install.Choice{Local: provider.Local{Package: want.At(version), Path: dir}, Origin: install.Override}) == nil
}

// complete gets from the server what is still wanted, and shows all choices to the engine.
func (s *selection) complete(ctx context.Context) error {
	if err := s.firstOf(s.problems); err != nil {
		return err
	}
	deliveries, err := s.order(ctx, s.remote)
	if err != nil {
		return err
	}
	for _, d := range deliveries {
		choice := install.Choice{Local: provider.Local{Package: d.At(d.Supply.Version)}, Origin: install.Served}
		switch {
		case d.entry != nil:
			choice.Path, choice.Hashes = d.entry.Path, []string{d.entry.Hash, "zh:" + d.Supply.SHA256}
			s.problems, s.entries[d.Source] = append(s.problems, s.choose(choice)), d.entry
			s.runner.grant(d.entry.Path)
		case len(s.networkMethods(d.Source)) > 0:
			choice.Origin = install.Network
			s.choices = append(s.choices, choice)
		}
	}
	if err := s.firstOf(s.problems); err != nil {
		return err
	}
	return s.configure(s.choices)
}

// firstOf returns the first problem as the job's reason, and logs the others so that all can be mended at once.
func (j *job) firstOf(problems []error) (first error) {
	for _, problem := range problems {
		if first == nil {
			first = problem
		} else if problem != nil {
			j.say("\nError: %s", sentence(problem.Error()))
		}
	}
	return first
}

// refusal is why a want that the server lacks ends the job, or nil if the engine is to go on with it.
func (s *selection) refusal(want install.Want, lack string) error {
	if want.Doubtful || len(s.networkMethods(want.Source)) > 0 && !s.planned {
		return nil
	}
	if want.Impossible() {
		var demands []string
		for _, c := range want.Demands {
			demands = append(demands, fmt.Sprintf("%q in %s", c.Text, strings.TrimPrefix(c.File, configDir+"/")))
		}
		return fmt.Errorf("no version of provider %s can meet all its constraints: change one of %.1000s", want.Source, strings.Join(slices.Compact(demands), ", "))
	}
	var unfit []string
	for _, find := range s.vendored.All(want.Source) {
		unfit = append(unfit, find.Version+" for "+find.Platform)
	}
	if len(unfit) > 0 {
		return fmt.Errorf("%s. The configuration's plugin directory has only %.200s", lack, strings.Join(unfit, ", "))
	}
	return errors.New(lack)
}

// supplyAsPlanned gives an apply the packages of its plan.
func (j *job) supplyAsPlanned(ctx context.Context) (*selection, error) {
	planned, err := install.Recall(j.workdir.Root, choicesFile)
	if err != nil {
		return nil, err
	}
	lock, _ := tfconfig.ReadLock(j.workdir.Root.FS(), j.workdir.Dir) // the engine explains
	s := j.newSelection(lock)
	for _, then := range planned {
		want := install.Want{Want: provider.Want{Source: then.Source, Version: cmp.Or(then.Version, lock.Version(then.Source)), Platform: install.Platform}}
		switch {
		case then.Origin == install.Served:
			s.remote = append(s.remote, want)
		case j.planned:
			// The engine's links lead where they did, and it checks what it finds there.
			s.choices = append(s.choices, then)
		default:
			s.add(want)
		}
	}
	err = s.complete(ctx)
	for _, then := range planned {
		if now := s.entries[then.Source]; then.Origin == install.Served && then.Platform == install.Platform && now != nil && !slices.Contains(then.Hashes, now.Hash) {
			return nil, fmt.Errorf("provider %s was replaced on the server after the plan: start a new run", then.Package)
		}
	}
	return s, err
}

// dropAltered takes out of the cache the packages whose files have changed on disk. Init has hashed
// them all, so after a success it is enough to read what it recorded.
func (s *selection) dropAltered(failure error) (dropped bool) {
	recorded, _ := tfconfig.ReadLock(s.workdir.Root.FS(), s.workdir.Dir) // an empty one admits all
	aboutProviders := slices.ContainsFunc(s.diagnostics().List, func(d agentproto.Diagnostic) bool {
		return d.Severity == agentproto.Error && strings.Contains(strings.ToLower(d.Summary), "provider")
	})
	for source, entry := range s.entries {
		sound := failure != nil || recorded[source].Admits(entry.Hash)
		if failure != nil && aboutProviders {
			h1, _ := provider.HashDir(source, os.DirFS(entry.Path))
			sound = h1 == entry.Hash && entry.Untouched()
		}
		if !sound {
			s.say(alteredEntry, "provider "+source.String())
			if dropped = true; entry.Discard() != nil {
				s.log.Warn("an altered provider could not be removed from the cache", "path", entry.Path)
			}
		}
	}
	return dropped
}

// report says which packages a plan has.
func (s *selection) report() {
	for _, choice := range slices.SortedFunc(slices.Values(s.choices), func(a, b install.Choice) int { return a.Source.Compare(b.Source) }) {
		s.say("- %s", choice)
	}
}
