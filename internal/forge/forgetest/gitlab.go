package forgetest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/forge"
)

const gitLabTime = "2006-01-02T15:04:05.000Z07:00"

func (s *Server) gitLabRoutes() []route {
	const (
		project = " /api/v4/projects/{project}"
		merge   = project + "/merge_requests/{number}"
	)
	return []route{
		{"GET /api/v4/user", 0, func(c *call) reply { return ok(gitLabUser(c.user)) }},
		{"GET /api/v4/personal_access_tokens/self", 0, func(c *call) reply {
			if c.expires.IsZero() {
				return ok(object{"expires_at": nil})
			}
			return ok(object{"expires_at": c.expires.UTC().Format(time.DateOnly)})
		}},
		{"GET /api/v4/projects", 0, func(c *call) reply {
			found := slices.DeleteFunc(s.visibleTo(c.user), func(r *repository) bool {
				return !strings.Contains(strings.ToLower(r.name), strings.ToLower(c.FormValue("search")))
			})
			return ok(page(c, found, s.gitLabProject))
		}},
		{"GET" + project, Read, func(c *call) reply { return ok(s.gitLabProject(c.repository)) }},
		{"GET" + project + "/members/all/{id}", Read, s.gitLabMember},

		{"GET" + project + "/hooks", Admin, func(c *call) reply {
			return ok(page(c, c.repository.hooks, func(h *hook) object { return object{"id": h.id, "url": h.url} }))
		}},
		{"POST" + project + "/hooks", Admin, s.gitLabHook},
		{"PUT" + project + "/hooks/{id}", Admin, s.gitLabHook},
		{"DELETE" + project + "/hooks/{id}", Admin, deleteHook},

		{"GET" + project + "/merge_requests", Read, func(c *call) reply {
			return ok(page(c, c.repository.requests, func(q *request) object {
				if c.FormValue("state") == "opened" && q.state != forge.Open {
					return nil
				}
				return s.gitLabListed(c, q)
			}))
		}},
		{"GET" + merge, Read, func(c *call) reply {
			m := s.gitLabRequest(c.repository, c.request)
			m["detailed_merge_status"] = c.judge("checking", "conflict", "ci_still_running", "mergeable")
			m["head_pipeline"] = gitLabPipeline(c.repository, c.request.head)
			return ok(m)
		}},
		{"GET" + merge + "/approvals", Read, func(c *call) reply {
			return ok(object{"approved_by": slices.DeleteFunc(gitLabReviewers(c), func(r object) bool { return r["state"] != "approved" })})
		}},
		{"GET" + merge + "/reviewers", Read, func(c *call) reply { return ok(gitLabReviewers(c)) }},

		{"GET" + merge + "/notes", Read, gitLabNotes},
		{"POST" + merge + "/notes", Read, s.gitLabNote},
		{"PUT" + merge + "/notes/{id}", Read, s.gitLabNote},

		{"POST" + project + "/statuses/{commit}", Write, s.gitLabStatus},
		{"GET" + project + "/repository/commits/{commit}", Read, func(c *call) reply {
			if !c.repository.has(c.PathValue("commit")) {
				return notFound()
			}
			return ok(object{"last_pipeline": gitLabPipeline(c.repository, c.PathValue("commit"))})
		}},
		{"GET" + project + "/repository/commits/{commit}/statuses", Read, func(c *call) reply {
			latest := c.repository.latest(c.PathValue("commit"))
			return ok(page(c, slices.Sorted(maps.Keys(latest)), func(name string) object {
				return object{"name": name, "status": strings.Replace(string(latest[name].Outcome), "failure", "failed", 1)}
			}))
		}},
	}
}

func gitLabUser(u *user) object { return object{"id": u.id, "username": u.login} }

func (s *Server) gitLabProject(r *repository) object {
	return object{"id": r.id, "path_with_namespace": r.name, "default_branch": "main", "web_url": s.URL + "/" + r.name}
}

func (s *Server) gitLabMember(c *call) reply {
	for _, u := range s.users {
		if access := c.repository.access[u.login]; u.id == c.id() && access >= Read {
			return ok(object{"state": "active", "access_level": 10 + 10*access})
		}
	}
	return notFound()
}

func (s *Server) gitLabHook(c *call) reply {
	if c.Method == http.MethodPost && len(c.repository.hooks) >= 100 {
		return fail(http.StatusUnprocessableEntity, "Maximum number of project hooks (100) exceeded")
	}
	h := &hook{url: c.in.URL, secret: c.in.Token}
	for e, wanted := range map[event]bool{pushEvent: c.in.Pushes, requestEvent: c.in.Requests, commentEvent: c.in.Notes} {
		if wanted {
			h.events = append(h.events, e.setting)
		}
	}
	return s.saveHook(c, h)
}

func (s *Server) gitLabRequest(r *repository, q *request) object {
	notes := 0
	for _, c := range r.comments {
		if c.number == q.number && !c.system {
			notes++
		}
	}
	return object{
		"id": 1000 + q.number, "iid": q.number, "title": q.title, "author": gitLabUser(q.author), "draft": q.draft(),
		"state": strings.Replace(string(q.state), "open", "opened", 1), "sha": q.head, "merge_commit_sha": q.mergeCommit,
		"source_branch": q.branch, "target_branch": q.base, "source_project_id": q.source.id, "target_project_id": r.id,
		"web_url":    fmt.Sprintf("%s/%s/-/merge_requests/%d", s.URL, r.name, q.number),
		"updated_at": q.updated.UTC().Format(gitLabTime), "user_notes_count": notes,
	}
}

// gitLabListed is a request as the list has it: cached until its time moves, unless labels' details are wanted.
func (s *Server) gitLabListed(c *call, q *request) object {
	now := s.gitLabRequest(c.repository, q)
	if c.FormValue("with_labels_details") == "true" {
		return now
	}
	if q.listed["updated_at"] != now["updated_at"] {
		q.listed = now
	}
	return q.listed
}

// gitLabPipeline is the one that a commit's first status made, if it has any.
func gitLabPipeline(r *repository, commit string) object {
	i := slices.IndexFunc(r.statuses, func(s status) bool { return s.commit == commit })
	if i < 0 {
		return nil
	}
	return object{"id": i + 1, "project_id": r.id, "sha": commit, "ref": r.statuses[i].Branch}
}

func gitLabReviewers(c *call) []object {
	states := map[string]object{}
	for _, r := range c.request.reviews {
		states[r.by.login] = object{"user": gitLabUser(r.by), "state": map[bool]string{true: "approved", false: "requested_changes"}[r.approves]}
	}
	return page(c, slices.Sorted(maps.Keys(states)), func(login string) object { return states[login] })
}

func gitLabNotes(c *call) reply {
	notes := slices.Clone(c.repository.comments)
	if c.FormValue("sort") != "asc" {
		slices.Reverse(notes)
	}
	hidden := map[any]bool{}
	shown := page(c, notes, func(n *comment) object {
		if n.number != c.request.number {
			return nil
		}
		hidden[n.id] = n.hidden
		return object{"id": n.id, "author": gitLabUser(n.author), "body": n.body, "system": n.system, "created_at": n.created.UTC().Format(gitLabTime)}
	})
	// They go only once the page is cut, so a short page need not be the last.
	return ok(slices.DeleteFunc(shown, func(n object) bool { return hidden[n["id"]] }))
}

func (s *Server) gitLabNote(c *call) reply {
	if length(c.in.Body) > 1_000_000 {
		return fail(http.StatusBadRequest, "Note is too long (maximum is 1000000 characters)")
	}
	if slices.Contains(strings.Split(c.in.Body, "\n"), "/close") {
		c.request.state = forge.Closed // one quick action stands for them all
	}
	return s.writeComment(c)
}

func (s *Server) gitLabStatus(c *call) reply {
	if s.conflicts > 0 {
		s.conflicts--
		return fail(http.StatusConflict, "Another update to this commit status is in progress")
	}
	commit := c.PathValue("commit")
	outcome, known := map[string]forge.Outcome{"pending": forge.Pending, "success": forge.Success, "failed": forge.Failure}[c.in.State]
	branches, err := c.repository.git("branch", "--contains="+commit)
	switch {
	case err != nil:
		return fail(http.StatusNotFound, "404 Commit Not Found")
	case c.in.Ref == "" && c.in.PipelineID == 0 && branches == "":
		return fail(http.StatusNotFound, "404 References for commit Not Found")
	case !known:
		return reply{http.StatusBadRequest, object{"error": "state does not have a valid value"}}
	case max(length(c.in.Description), length(c.in.TargetURL), length(c.in.Ref), length(c.in.Name)) > 255:
		return fail(http.StatusBadRequest, "is too long (maximum is 255 characters)")
	case outcome == forge.Pending && c.repository.latest(commit)[c.in.Name].Outcome == forge.Pending:
		return fail(http.StatusBadRequest, "Cannot transition status via :enqueue from :pending")
	}
	c.repository.statuses = append(c.repository.statuses, status{commit, forge.Status{
		Context: c.in.Name, Branch: c.in.Ref, Outcome: outcome, Description: c.in.Description, URL: c.in.TargetURL,
	}})
	return reply{http.StatusCreated, object{"status": c.in.State}}
}
