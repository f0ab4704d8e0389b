package forgetest

import (
	"bytes"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Front stands before a forge, fake or real. It counts what passes, and
// refuses on demand.
type Front struct {
	URL  string
	next http.Handler

	mu               sync.Mutex
	refuse           http.HandlerFunc
	calls, unchanged int
	fetches          map[string]int
}

// NewFront serves a forge at a new address until the test ends.
func NewFront(t testing.TB, forge http.Handler) *Front {
	f := &Front{next: forge, fetches: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(f.serve))
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

func (f *Front) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	refuse := f.refuse
	if isAPI(r) {
		f.calls++
	}
	f.mu.Unlock()

	handler := f.next
	if refuse != nil {
		handler = refuse
	}
	// Counting before the answer leaves means that no client is ahead of the count.
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, r)
	f.mu.Lock()
	if answer.Code == http.StatusNotModified {
		f.unchanged++
	}
	if path, ok := strings.CutSuffix(r.URL.Path, ".git/git-upload-pack"); ok && bytes.Contains(answer.Body.Bytes(), []byte("\x01PACK")) {
		f.fetches[path[1:]]++
	}
	f.mu.Unlock()

	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the client may have gone
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

// Calls returns how many calls the API has had, and how many of them it answered with 304.
func (f *Front) Calls() (all, unchanged int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls, f.unchanged
}

// Fetches returns how many packs of a repository were sent. Listing refs sends none.
func (f *Front) Fetches(repository string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fetches[repository]
}

// Outage fails the API and Git alike, until Recover.
func (f *Front) Outage() {
	f.set(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
	})
}

// RateLimit refuses the API, but not Git, with a wait of one second, until Recover.
func (f *Front) RateLimit() {
	f.set(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "1")
		switch {
		case !isAPI(r):
			f.next.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/api/v3/"):
			http.Error(w, `{"message":"You have exceeded a secondary rate limit."}`, http.StatusForbidden)
		default:
			http.Error(w, "Retry later", http.StatusTooManyRequests)
		}
	})
}

// LimitPages cuts the pages of lists to a size, as a forge's administrator may, until Recover.
func (f *Front) LimitPages(size int) {
	f.set(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		for _, name := range []string{"per_page", "limit"} {
			if query.Has(name) {
				query.Set(name, strconv.Itoa(size))
			}
		}
		r.URL.RawQuery = query.Encode()
		f.next.ServeHTTP(w, r)
	})
}

// Recover ends an outage or a limit.
func (f *Front) Recover() { f.set(nil) }

func (f *Front) set(refuse http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refuse = refuse
}
