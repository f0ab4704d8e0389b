package gitrepo

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"
)

// Layout answers questions about the files of one commit.
type Layout struct {
	repo  *Repo
	tree  tree
	rules ignoreRules
	// modules holds the directories that have configuration files.
	modules map[string]bool

	mu sync.Mutex
	// parsed remembers what each file refers to.
	parsed map[parseKey]references
}

// parseKey is the same for copies of a file, which environments often are.
type parseKey struct {
	blob string
	json bool
}

// Layout reads a commit's tree. Files are parsed when a question needs them, once.
func (r *Repo) Layout(ctx context.Context, commit string) (_ *Layout, err error) {
	defer r.heal(ctx, &err)
	if err := r.require(ctx, commit); err != nil {
		return nil, err
	}
	files := &blobs{repo: r}
	defer files.close()
	l := &Layout{repo: r, tree: newTree(), modules: map[string]bool{}, parsed: map[parseKey]references{}}
	if _, err := l.tree.graft(ctx, files, ".", commit); err != nil {
		return nil, err
	}
	if l.rules, err = l.tree.ignoreRules(ctx, files); err != nil {
		return nil, err
	}
	for name, e := range l.tree {
		if e.kind != kindDir && isConfiguration(name) {
			l.modules[path.Dir(name)] = true
		}
	}
	return l, nil
}

// HasDir reports whether dir is a directory or a link to one; "" and "." are the
// root. Submodules are not looked into: there, the answer is submodules.
func (l *Layout) HasDir(dir string, submodules bool) bool {
	at, err := l.tree.resolve(dir, nil)
	if err != nil {
		return false
	}
	nearest := at
	for l.tree[nearest] == nil {
		nearest = path.Dir(nearest)
	}
	if l.tree[nearest].kind == kindSubmodule {
		return submodules
	}
	return nearest == at && l.tree[at].kind == kindDir
}

// Affected reports whether a change to any of the paths could alter the plan of
// the root module in dir.
//
// The root uses the local modules that it calls, directly or not, the paths that
// any of them names, and the targets of their links. A file belongs to the nearest
// directory above it that is used or is a module. If what is used cannot be told,
// as when a file does not parse, every change counts. A change to a file that
// .terraformignore excludes never does.
func (l *Layout) Affected(ctx context.Context, dir string, changed []string) (_ bool, err error) {
	if len(changed) == 0 {
		return false, nil
	}
	defer l.repo.heal(ctx, &err)
	l.mu.Lock()
	defer l.mu.Unlock()
	u := usage{Layout: l, files: &blobs{repo: l.repo}, called: map[string]bool{}, used: map[string]bool{}, passed: map[string]bool{}}
	defer u.files.close()
	var ok bool
	if u.root, ok = u.follow(dir); ok {
		if err := u.call(ctx, u.root); err != nil {
			return false, err
		}
	}
	u.follow(ignoreFile)

	// A module that the change deleted keeps its files from the module around it.
	former := map[string]bool{}
	for _, name := range changed {
		if isConfiguration(name) {
			former[path.Dir(name)] = true
		}
	}
	return slices.ContainsFunc(changed, func(name string) bool {
		return (u.unknown || u.passed[name] || u.owns(name, former)) && (name == ignoreFile || !l.rules.excludes(name))
	}), nil
}

// usage is what one root module depends on, by real paths.
type usage struct {
	*Layout
	files *blobs
	root  string
	// called holds modules, and used also holds other directories and files.
	called, used map[string]bool
	// passed holds what lies on the way to those, such as links and submodules.
	passed  map[string]bool
	unknown bool
}

func (u *usage) follow(name string) (string, bool) {
	at, err := u.tree.resolve(name, func(step string) { u.passed[step] = true })
	return at, err == nil
}

func (u *usage) owns(name string, formerModules map[string]bool) bool {
	for ; !u.used[name]; name = path.Dir(name) {
		if u.modules[name] || formerModules[name] || name == path.Dir(name) {
			return false
		}
	}
	return true
}

// call adds a module, and all that it refers to.
func (u *usage) call(ctx context.Context, dir string) error {
	if u.called[dir] {
		return nil
	}
	u.called[dir] = true
	u.use(dir)
	if u.tree[dir] == nil {
		return nil
	}
	for _, child := range u.tree[dir].children {
		if !isConfiguration(child.path) || u.rules.excludes(child.path) {
			continue
		}
		found, err := u.parse(ctx, child.path)
		if err != nil {
			return err
		}
		u.unknown = u.unknown || found.unknown
		for _, named := range found.paths {
			from := dir
			if named.fromRoot {
				from = u.root
			}
			if at, ok := u.follow(path.Join(from, named.path)); ok {
				u.use(at)
			}
		}
		for _, source := range found.modules {
			if at, ok := u.follow(path.Join(dir, source)); ok {
				if err := u.call(ctx, at); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// use adds a file or a directory, and the targets of the links that belong to it.
func (u *usage) use(name string) {
	if u.used[name] {
		return
	}
	u.used[name] = true
	if u.tree[name] == nil {
		return
	}
	for _, child := range u.tree[name].children {
		if child.kind != kindDir && child.kind != kindLink {
			continue
		}
		if at, ok := u.follow(child.path); ok && !u.modules[at] {
			u.use(at)
		}
	}
}

func (u *usage) parse(ctx context.Context, name string) (references, error) {
	file := u.tree.file(name)
	if file == nil {
		return references{}, nil
	}
	key := parseKey{file.id, path.Ext(name) == ".json"}
	if found, ok := u.parsed[key]; ok {
		return found, nil
	}
	switch text, err := u.files.read(ctx, file.id, maxConfigurationFile); {
	case errors.Is(err, errTooLong):
		u.parsed[key] = references{unknown: true}
	case err != nil:
		return references{}, err
	default:
		u.parsed[key] = findReferences([]byte(plainText(text)), key.json)
	}
	return u.parsed[key], nil
}
