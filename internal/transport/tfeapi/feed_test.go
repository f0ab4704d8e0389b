package tfeapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/events"
)

// feedReader follows the feed, and is never held.
type feedReader struct {
	w             *world
	token, cursor string
}

func (f *feedReader) next() (names []string) {
	released := make(chan struct{})
	close(released)
	request := httptest.NewRequestWithContext(events.WithRelease(f.w.t.Context(), released), http.MethodGet,
		basePath+"organizations/"+f.w.ids["org"]+"/workspace-changes?after="+f.cursor, nil)
	request.Header.Set("Authorization", "Bearer "+f.token)
	answer := httptest.NewRecorder()
	f.w.mux.ServeHTTP(answer, request)
	f.w.equal("the feed's status", answer.Code, http.StatusOK)
	var document struct {
		Data []struct{ Attributes struct{ Name string } }
		Meta struct {
			Cursor string
			Reset  bool
		}
	}
	must.Do(json.Unmarshal(answer.Body.Bytes(), &document))
	if f.cursor = document.Meta.Cursor; document.Meta.Reset {
		names = append(names, "reset")
	}
	for _, changed := range document.Data {
		names = append(names, changed.Attributes.Name)
	}
	return names
}

func TestTheFeedNamesWhatChangedToThoseWhoMaySeeIt(t *testing.T) {
	eachWorld(t, func(w *world) {
		feed, outsider := &feedReader{w: w, token: w.admin}, &feedReader{w: w, token: w.newUser(w.ids["org"], "", true)}
		w.equal("with no cursor", [][]string{feed.next(), outsider.next()}, [][]string{{"reset"}, {"reset"}})
		w.create("fed", "organizations/$org/workspaces", attrs(`"name": "fed"`))
		w.equal("after a creation", feed.next(), []string{"fed"})
		w.equal("after nothing", len(feed.next()), 0)
		w.do("POST runs/$run/actions/discard", "")
		w.equal("after a run's change", len(feed.next()), 1)
		w.do("DELETE workspaces/$fed", "")
		w.equal("after a deletion", feed.next(), []string{"fed"})
		w.equal("for a member with no access", len(outsider.next()), 0)

		feed.cursor = "1"
		w.equal("with an old cursor", feed.next(), []string{"reset"})
		w.equal("with no cursor at all", w.as(w.admin, "GET organizations/$org/workspace-changes?after=-", "").Code, http.StatusBadRequest)
	})
}

func TestTheFeedMissesNoneOfConcurrentChanges(t *testing.T) {
	eachWorld(t, func(w *world) {
		feed := &feedReader{w: w, token: w.admin}
		feed.next()
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() { w.as(w.admin, "POST organizations/$org/workspaces", attrs(fmt.Sprintf(`"name": "w%d"`, i))) })
		}
		var seen []string
		for range 20 {
			seen = append(seen, feed.next()...)
		}
		writers.Wait()
		w.equal("the workspaces seen", len(slices.Compact(slices.Sorted(slices.Values(append(seen, feed.next()...))))), 20)
	})
}

func TestAnIdempotencyKeyMakesOneRun(t *testing.T) {
	eachWorld(t, func(w *world) {
		create := func(key string) string {
			return w.do("POST runs", `{"data": {"attributes": {"idempotency-key": "`+key+`"}, "relationships": {"workspace": {"data": {"id": "$ws"}}}}}`).one().ID
		}
		first := create("one")
		w.equal("with the same key", create("one"), first)
		w.equal("with another key", create("two") == first, false)
		unkeyed := create("")
		w.equal("with none", create("") == unkeyed, false)
	})
}
