package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// repository builds the address to clone from out of the connection's own. The
// token goes there, so the forge's word for it will not do.
func (a *api) repository(name, defaultBranch, webURL string) Repository {
	return Repository{Name: name, DefaultBranch: defaultBranch, CloneURL: a.web + "/" + name + ".git", WebURL: link(webURL)}
}

// findRepositories returns the first of a list whose names contain search.
func findRepositories[Page any](ctx context.Context, e endpoint, items func(Page) []Repository, search string, limit int) (found []Repository, err error) {
	if limit <= 0 {
		return nil, nil
	}
	err = walk(ctx, e, items, func(r Repository) bool {
		if strings.Contains(strings.ToLower(r.Name), strings.ToLower(search)) {
			found = append(found, r)
		}
		return len(found) < limit
	})
	if errors.Is(err, errTooLong) {
		return found, nil // any other can still be named in full
	}
	return found, err
}

// hooksTo returns the endpoints of a repository's hooks to url.
func (a *api) hooksTo(ctx context.Context, repository, url string) (found []endpoint, err error) {
	type hook struct {
		ID int64 `json:"id"`
		// URL is the receiver's at GitLab. The others have that in Config.
		URL    string `json:"url"`
		Config struct {
			URL string `json:"url"`
		} `json:"config"`
	}
	hooks, err := list[hook](ctx, a.in(repository).at("/hooks"))
	for _, h := range hooks {
		if cmp.Or(h.Config.URL, h.URL) == url {
			found = append(found, a.in(repository).at("/hooks/%d", h.ID))
		}
	}
	return found, err
}

// ensureHook makes a hook, or edits the first that there is and removes the rest.
func (a *api) ensureHook(ctx context.Context, repository, url, editMethod string, settings any) error {
	hooks, err := a.hooksTo(ctx, repository, url)
	if err != nil {
		return err
	}
	if len(hooks) == 0 {
		return a.in(repository).at("/hooks").send(ctx, http.MethodPost, settings, nil)
	}
	if err := hooks[0].send(ctx, editMethod, settings, nil); err != nil {
		return err
	}
	return remove(ctx, hooks[1:])
}

func (a *api) RemoveHook(ctx context.Context, repository, url string) error {
	hooks, err := a.hooksTo(ctx, repository, url)
	if err != nil {
		return err
	}
	return remove(ctx, hooks)
}

func remove(ctx context.Context, all []endpoint) error {
	for _, e := range all {
		if err := e.send(ctx, http.MethodDelete, nil, nil); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// putComment edits the comment at old, or adds one to thread.
func putComment(ctx context.Context, thread, old endpoint, editMethod string, id int64, body string) (int64, error) {
	text := struct {
		Body string `json:"body"`
	}{body}
	if id != 0 {
		if err := old.send(ctx, editMethod, text, nil); !errors.Is(err, ErrNotFound) {
			return id, err
		}
	}
	var made struct {
		ID int64 `json:"id"`
	}
	err := thread.send(ctx, http.MethodPost, text, &made)
	return made.ID, err
}

// commentsAfter puts comments in order. A list that changed between pages may have had some twice.
func commentsAfter(comments []Comment, after int64) []Comment {
	comments = slices.DeleteFunc(comments, func(c Comment) bool { return c.ID <= after })
	slices.SortFunc(comments, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(comments, func(a, b Comment) bool { return a.ID == b.ID })
}

// byNumber is the same for requests.
func byNumber(requests []Request) []Request {
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(requests, func(a, b Request) bool { return a.Number == b.Number })
}

func convert[From, To any](all []From, one func(From) To) []To {
	converted := make([]To, len(all))
	for i, item := range all {
		converted[i] = one(item)
	}
	return converted
}
