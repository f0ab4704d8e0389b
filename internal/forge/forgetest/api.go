package forgetest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/headland-iac/headland/internal/forge"
)

// An object is JSON. The fakes share no types with the clients, so that a mistake in one shows.
type object map[string]any

type route struct {
	pattern string
	// needs is the access to the repository in the path, if there is one.
	needs  Access
	handle func(*call) reply
}

type call struct {
	*http.Request
	token
	answer     http.Header
	repository *repository
	request    *request
	in         input
}

// input has the fields of every body that either forge takes.
type input struct {
	Body, State, Context, Name, Description, Ref, URL, Token string

	TargetURL  string `json:"target_url"`
	PipelineID int64  `json:"pipeline_id"`
	Events     []string
	Config     struct{ URL, Secret string }
	Query      string
	Variables  struct {
		Owner, Name string
		Number      int
	}
	Pushes   bool `json:"push_events"`
	Requests bool `json:"merge_requests_events"`
	Notes    bool `json:"note_events"`
}

type reply struct {
	status int
	body   any
}

func ok(body any) reply                     { return reply{http.StatusOK, body} }
func fail(status int, message string) reply { return reply{status, object{"message": message}} }
func notFound() reply                       { return fail(http.StatusNotFound, "Not Found") }
func length(text string) int                { return utf8.RuneCountInString(text) }

func (s *Server) serveAPI(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{Request: r, answer: w.Header()}
		reply := fail(http.StatusBadRequest, "Problems parsing JSON")
		if r.ContentLength == 0 || json.NewDecoder(r.Body).Decode(&c.in) == nil {
			reply = s.dispatch(route, c)
		}
		body, _ := json.Marshal(reply.body) // it holds only what JSON can
		if r.Method == http.MethodGet && reply.status == http.StatusOK {
			tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
			if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
				reply.status = http.StatusNotModified
			}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.status)
		_, _ = w.Write(body) // some statuses allow none
	}
}

func (s *Server) dispatch(route route, c *call) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	secret := strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")
	var known bool
	if strings.HasPrefix(c.URL.Path, "/api/v3/app") {
		known = s.signedByApp(secret)
	} else {
		c.token, known = s.authenticate(secret)
	}
	if !known {
		return fail(http.StatusUnauthorized, "Bad credentials")
	}
	if route.needs == 0 {
		return route.handle(c)
	}

	c.repository = s.repositories[cmp.Or(c.PathValue("project"), c.PathValue("owner")+"/"+c.PathValue("name"))]
	if c.repository == nil || c.repository.access[c.user.login] < Read {
		return notFound()
	}
	if c.repository.access[c.user.login] < route.needs {
		if s.kind == forge.GitHub {
			return notFound()
		}
		return fail(http.StatusForbidden, "403 Forbidden")
	}
	if number, err := strconv.Atoi(c.PathValue("number")); err == nil && number > 0 && number <= len(c.repository.requests) {
		c.request = c.repository.requests[number-1]
	} else if c.PathValue("number") != "" {
		return notFound()
	}
	return route.handle(c)
}

func (c *call) id() int64 {
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 64) // nothing has the identifier zero
	return id
}

// page returns the part of a list that the call asks for, leaving out what show makes nil.
func page[T any](c *call, all []T, show func(T) object) []object {
	shown := []object{}
	for _, item := range all {
		if o := show(item); o != nil {
			shown = append(shown, o)
		}
	}
	size, _ := strconv.Atoi(c.FormValue("per_page"))
	number, _ := strconv.Atoi(c.FormValue("page"))
	size, number = min(max(cmp.Or(size, 20), 1), 100), max(number, 1)
	if number*size < len(shown) {
		c.Form.Set("page", strconv.Itoa(number+1))
		c.answer.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.EscapedPath(), c.Form.Encode()))
	}
	return shown[min((number-1)*size, len(shown)):min(number*size, len(shown))]
}

// writeComment adds a comment, or edits the one that the path names.
func (s *Server) writeComment(c *call) reply {
	if c.Method == http.MethodPost {
		return reply{http.StatusCreated, object{"id": s.addComment(c.repository, c.request, c.user, c.in.Body).id}}
	}
	for _, old := range c.repository.comments {
		if old.id == c.id() {
			old.body = c.in.Body
			s.deliver(c.repository, commentEvent)
			return ok(object{"id": old.id})
		}
	}
	return notFound()
}

// judge returns the one of a forge's words that describes a request.
func (c *call) judge(unknown, conflict, blocked, clean string) string {
	q := c.request
	if q.judged != q.head {
		q.judged = q.head
		return unknown
	}
	if _, err := c.repository.mergedTree(q); err != nil {
		return conflict
	}
	if c.repository.blocked(q) {
		return blocked
	}
	return clean
}
