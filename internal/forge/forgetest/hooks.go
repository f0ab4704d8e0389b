package forgetest

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/forge"
)

// An event has a name at GitHub, and a setting and a name at GitLab.
type event struct{ gitHub, setting, gitLab string }

var (
	pushEvent    = event{"push", "push_events", "Push Hook"}
	requestEvent = event{"pull_request", "merge_requests_events", "Merge Request Hook"}
	commentEvent = event{"issue_comment", "note_events", "Note Hook"}
)

// deliver tries each hook once. The payload only names the repository, since Headland reads none.
func (s *Server) deliver(r *repository, e event) {
	body := fmt.Appendf(nil, `{"repository":{"full_name":%q}}`, r.name)
	for _, h := range r.hooks {
		request, err := http.NewRequest(http.MethodPost, h.url, bytes.NewReader(body))
		if err != nil || !slices.Contains(h.events, e.gitHub) && !slices.Contains(h.events, e.setting) {
			continue
		}
		request.Close = true
		request.Header.Set("Content-Type", "application/json")
		if s.kind == forge.GitLab {
			request.Header.Set("X-Gitlab-Event", e.gitLab)
			request.Header.Set("Idempotency-Key", rand.Text())
			request.Header.Set("X-Gitlab-Token", h.secret)
		} else {
			mac := hmac.New(sha256.New, []byte(h.secret))
			mac.Write(body)
			request.Header.Set("X-GitHub-Event", e.gitHub)
			request.Header.Set("X-GitHub-Delivery", rand.Text())
			request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		}
		s.deliveries.Go(func() {
			if response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request); err == nil {
				response.Body.Close()
			}
		})
	}
}

// saveHook adds a hook, or replaces the one that the path names.
func (s *Server) saveHook(c *call, h *hook) reply {
	if c.Method == http.MethodPost {
		h.id = s.nextID()
		c.repository.hooks = append(c.repository.hooks, h)
		return reply{http.StatusCreated, object{"id": h.id}}
	}
	for _, old := range c.repository.hooks {
		if old.id == c.id() {
			old.url, old.secret, old.events = h.url, h.secret, h.events
			return ok(object{"id": old.id})
		}
	}
	return notFound()
}

func deleteHook(c *call) reply {
	i := slices.IndexFunc(c.repository.hooks, func(h *hook) bool { return h.id == c.id() })
	if i < 0 {
		return notFound()
	}
	c.repository.hooks = slices.Delete(c.repository.hooks, i, i+1)
	return reply{status: http.StatusNoContent}
}
