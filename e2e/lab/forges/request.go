package forges

import (
	"slices"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
)

// A Request is a merge request, or pull request.
type Request struct {
	Number int

	t          testing.TB
	site       site
	repository string
}

// Open asks to merge a branch into main. A title that starts with "WIP:" makes a draft.
func (r *Repository) Open(branch, title string) *Request {
	r.t.Helper()
	q := &Request{t: r.t, site: r.forge.site, repository: r.upstream.Name}
	q.Number = q.site.Open(r.t, q.repository, forgetest.Proposal{Author: r.person, Title: title, Source: r.Name, Branch: branch, Base: "main"})
	return q
}

// Approve approves the request as it now is.
func (q *Request) Approve(login string) {
	q.t.Helper()
	q.site.Review(q.t, q.repository, q.Number, login, true)
}

// AskForChanges is the opposite of Approve.
func (q *Request) AskForChanges(login string) {
	q.t.Helper()
	q.site.Review(q.t, q.repository, q.Number, login, false)
}

// Merge makes a merge commit, and returns it.
func (q *Request) Merge() string {
	q.t.Helper()
	return q.site.Merge(q.t, q.repository, q.Number, false)
}

// Squash merges as one plain commit, and returns it.
func (q *Request) Squash() string {
	q.t.Helper()
	return q.site.Merge(q.t, q.repository, q.Number, true)
}

// Close closes the request without merging it.
func (q *Request) Close() {
	q.t.Helper()
	q.site.Close(q.t, q.repository, q.Number)
}

// Comment returns the new comment's identifier.
func (q *Request) Comment(login, body string) int64 {
	q.t.Helper()
	return q.site.Comment(q.t, q.repository, q.Number, login, body)
}

// DeleteComment removes anyone's comment.
func (q *Request) DeleteComment(id int64) {
	q.t.Helper()
	q.site.DeleteComment(q.t, q.repository, id)
}

// Comments returns one user's comments, oldest first.
func (q *Request) Comments(login string) []forge.Comment {
	q.t.Helper()
	return slices.DeleteFunc(q.site.Comments(q.t, q.repository, q.Number), func(c forge.Comment) bool { return c.Author.Login != login })
}

// AwaitComment waits until one of Bot's comments has a phrase, and returns that comment.
func (q *Request) AwaitComment(phrase string) lab.Text {
	q.t.Helper()
	var body, logged string
	lab.Eventually(q.t, "a comment with "+phrase, func() bool {
		for _, c := range q.Comments(Bot) {
			if body = c.Body; strings.Contains(body, phrase) {
				return true
			}
		}
		if body != logged {
			logged = body
			q.t.Logf("the last comment is:\n%s", body)
		}
		return false
	})
	return lab.NewText(q.t, "the comment", body)
}
