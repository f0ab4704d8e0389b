package archive

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"
)

// File systems refuse anything longer, and that is the archive's fault rather
// than the disk's.
const (
	maxName   = 255
	maxPath   = 4095
	maxTarget = 1023 // of a link, on macOS
)

const (
	errOutside     refusal = "is placed through a link that leads outside the archive"
	errLoop        refusal = "is placed through a loop of links"
	errNotDir      refusal = "is placed beneath an entry that is not a directory"
	errConflict    refusal = "conflicts with an earlier entry of the same name"
	errPathTooLong refusal = "has a path or a file name that is too long"
)

type kind int

const (
	kindDir kind = iota
	kindFile
	kindSymlink
)

type metadata struct {
	perm     os.FileMode
	modified time.Time
}

// A node is a directory, file or link at its real place: no ancestor is a link.
type node struct {
	kind     kind
	name     string
	parent   *node
	pathLen  int
	children map[string]*node
	meta     *metadata // nil for a directory that was only implied

	target   string
	followed bool  // if set while leadsTo is not, following the link never ends
	leadsTo  place // remembered, so that each link is followed only once
}

func (n *node) path() string {
	buf := make([]byte, n.pathLen)
	for ; n.parent != nil; n = n.parent {
		buf[n.parent.pathLen] = '/'
		copy(buf[n.parent.pathLen+1:], n.name)
	}
	return string(buf[1:])
}

// A place is a node, or somewhere beneath it that the archive does not define.
type place struct {
	node    *node
	missing int // levels beneath node
}

// tree models what an archive unpacks to. A node never changes its kind, nor a
// link its target, so what has been learnt about a link stays true.
type tree struct {
	root     *node
	dirs     []*node // parents before their children
	symlinks []*node
	onNewDir func(dir *node, implied bool) error
}

func newTree(onNewDir func(dir *node, implied bool) error) *tree {
	return &tree{root: &node{}, onNewDir: onNewDir}
}

func (t *tree) addDir(name string, meta metadata) error {
	if name == "." {
		return nil // the root keeps the permissions that its owner chose
	}
	dir, isNew, err := t.add(name, kindDir)
	if err != nil {
		return err
	}
	dir.meta = &meta
	if isNew {
		return t.onNewDir(dir, false)
	}
	return nil
}

// addFile accepts a name twice: as with tar, the later content wins.
func (t *tree) addFile(name string) (*node, error) {
	file, _, err := t.add(name, kindFile)
	return file, err
}

func (t *tree) addSymlink(name, target string) error {
	link, isNew, err := t.add(name, kindSymlink)
	switch {
	case err != nil:
		return err
	case isNew:
		link.target = strings.Clone(target)
		t.symlinks = append(t.symlinks, link)
	case link.target != target:
		return errConflict
	}
	return nil
}

func (t *tree) add(name string, k kind) (n *node, isNew bool, err error) {
	if name == "." {
		return nil, false, refusal("has no name")
	}
	dir, base := path.Split(name)
	at, err := t.walk(t.root, dir, true)
	if err != nil {
		return nil, false, err
	}
	if n = at.node.children[base]; n == nil {
		n, err = t.attach(at.node, base, k)
		return n, true, err
	}
	if n.kind != k {
		return nil, false, errConflict
	}
	return n, false, nil
}

func (t *tree) attach(parent *node, name string, k kind) (*node, error) {
	// The clone lets go of the header, which can be a megabyte.
	n := &node{kind: k, name: strings.Clone(name), parent: parent, pathLen: parent.pathLen + 1 + len(name)}
	if len(name) > maxName || n.pathLen > maxPath {
		return nil, errPathTooLong
	}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	parent.children[n.name] = n
	if k == kindDir {
		t.dirs = append(t.dirs, n)
	}
	return n, nil
}

// findFile returns the regular file at name, or nil. Like tar, it expects the
// file's own path and follows no links.
func (t *tree) findFile(name string) *node {
	if checkName(name) != nil {
		return nil
	}
	n := t.root
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if n = n.children[part]; n == nil {
			return nil
		}
	}
	if n.kind != kindFile {
		return nil
	}
	return n
}

// checkLinks refuses links that lead outside. It needs the complete tree, since
// a later entry can change where an earlier link leads.
func (t *tree) checkLinks() error {
	for _, link := range t.symlinks {
		if _, err := t.walk(link.parent, link.name, false); errors.Is(err, errOutside) {
			reason := fmt.Sprintf("is a link to %q, which leads outside the archive", link.target)
			return &Error{Entry: link.path(), Reason: reason}
		}
	}
	return nil
}

// walk resolves rest from dir, following links. With create it makes missing
// directories and ends at one. Without, it treats what is missing as
// directories, which a run could go on to make.
func (t *tree) walk(dir *node, rest string, create bool) (place, error) {
	// An explicit stack, because a chain of links can be as long as the archive.
	type detour struct {
		link *node
		rest string
	}
	var detours []detour

	at := place{node: dir}
	for rest != "" || len(detours) > 0 {
		if rest == "" {
			done := detours[len(detours)-1]
			detours = detours[:len(detours)-1]
			done.link.leadsTo, rest = at, done.rest
			continue
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next, err := t.step(at, name, create)
		if err != nil {
			return place{}, err
		}
		switch link := next.node; {
		case link.kind != kindSymlink:
			at = next
		case link.leadsTo.node != nil:
			at = link.leadsTo
		case link.followed:
			return place{}, errLoop
		case path.IsAbs(link.target):
			return place{}, errOutside
		default:
			link.followed = true
			detours = append(detours, detour{link, rest})
			rest = link.target
		}
	}
	return at, nil
}

// step moves by one element of a path, without following a link.
func (t *tree) step(at place, name string, create bool) (place, error) {
	switch {
	case name == "" || name == ".":
		return at, nil
	case name == ".." && at.missing > 0:
		return place{at.node, at.missing - 1}, nil
	case name == ".." && at.node == t.root:
		return place{}, errOutside
	case name == "..":
		return place{node: at.node.parent}, nil
	}

	child := at.node.children[name]
	switch {
	case at.missing > 0, child == nil && !create:
		return place{at.node, at.missing + 1}, nil
	case child == nil:
		dir, err := t.attach(at.node, name, kindDir)
		if err != nil {
			return place{}, err
		}
		return place{node: dir}, t.onNewDir(dir, true)
	case child.kind == kindFile && create:
		return place{}, errNotDir
	}
	return place{node: child}, nil
}
