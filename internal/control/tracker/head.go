package tracker

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/gitrepo"
)

// head is a commit, and the branch or the tag by which a workspace comes to it.
type head struct {
	branch, tag, commit string
}

func (h head) want() gitrepo.Want {
	if h.tag != "" {
		return gitrepo.Want{Ref: "refs/tags/" + h.tag, Commit: h.commit}
	}
	return gitrepo.Want{Ref: "refs/heads/" + h.branch, Commit: h.commit}
}

// headOf returns where a workspace should be, which has no commit if there is
// nothing to follow, and whether that is news.
func (p *pass) headOf(w *workspace.Workspace) (_ head, news bool) {
	if w.TagPattern == "" {
		h := head{branch: p.branchOf(w), commit: p.refs.Branches[p.branchOf(w)]}
		return h, h.commit != "" && h.commit != w.Seen
	}
	tags := p.tagsOf(w)
	if len(tags) == 0 {
		return head{}, false
	}
	seen := make(map[string]bool, len(w.SeenTags.V))
	for _, mark := range w.SeenTags.V {
		seen[mark] = true
	}
	if i := slices.IndexFunc(tags, func(h head) bool { return !seen[h.mark()] }); i >= 0 {
		return tags[i], true
	}
	return tags[max(0, slices.IndexFunc(tags, func(h head) bool { return h.commit == w.Seen }))], w.Seen == ""
}

// mark stands for a tag in SeenTags. It has the commit, so that a tag that moved is new.
func (h head) mark() string { return fmt.Sprintf("%s %.12s", h.tag, h.commit) }

// tagsOf returns the tags that a workspace follows, the highest version first.
func (p *pass) tagsOf(w *workspace.Workspace) []head {
	pattern, err := regexp.Compile(w.TagPattern)
	if w.TagPattern == "" || err != nil { // a pattern is checked when it is set
		return nil
	}
	var tags []head
	order := map[string]string{}
	for tag, commit := range p.refs.Tags {
		if pattern.MatchString(tag) {
			tags, order[tag] = append(tags, head{tag: tag, commit: commit}), versionOrder(tag)
		}
	}
	slices.SortFunc(tags, func(a, b head) int { return cmp.Or(cmp.Compare(order[b.tag], order[a.tag]), cmp.Compare(b.tag, a.tag)) })
	return tags
}

var digits = regexp.MustCompile(`[0-9]+`)

// versionOrder is a key that puts v1.10 after v1.9, and v2.0 after v2.0-rc1.
func versionOrder(tag string) string {
	padded := digits.ReplaceAllStringFunc(tag, func(n string) string { return strings.Repeat("0", max(0, 20-len(n))) + n })
	return padded + "-~"
}

// absence says what a workspace lacks that has no head.
func (p *pass) absence(w *workspace.Workspace) string {
	switch {
	case w.TagPattern != "":
		return fmt.Sprintf("No tag matches %q yet.", w.TagPattern)
	case w.Branch == "":
		return "The repository has no default branch yet: push a commit."
	default:
		return fmt.Sprintf("The repository has no branch %q: push it, or choose another in the workspace's settings.", w.Branch)
	}
}

// see notes that a workspace has dealt with a head.
func (p *pass) see(w *workspace.Workspace, h head) {
	w.Seen, w.SeenTags.V = h.commit, nil
	for _, tag := range p.tagsOf(w) {
		w.SeenTags.V = append(w.SeenTags.V, tag.mark())
	}
}

// describe fetches a head, unless that has been done.
func (p *pass) describe(ctx context.Context, h head) (gitrepo.Commit, configuration.Ingress, error) {
	if err := p.link.Git.Fetch(ctx, h.want()); err != nil {
		return gitrepo.Commit{}, configuration.Ingress{}, fmt.Errorf("fetching %s: %w", cmp.Or(h.tag, h.branch), err)
	}
	commit, err := p.link.Git.Commit(ctx, h.commit)
	ingress := p.ingress(commit)
	ingress.Branch, ingress.Tag, ingress.OnDefaultBranch = h.branch, h.tag, h.branch != "" && h.branch == p.refs.Default
	return commit, ingress, err
}

func (p *pass) ingress(commit gitrepo.Commit) configuration.Ingress {
	ingress := configuration.Ingress{
		Commit: commit.ID, Message: fmt.Sprintf("%.500s", commit.Subject), Author: commit.Author, CloneURL: p.link.CloneURL, Identifier: p.link.Identifier,
	}
	if p.link.WebURL != "" {
		ingress.CommitURL = p.link.WebURL + "/commit/" + commit.ID
	}
	return ingress
}
