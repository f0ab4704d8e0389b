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

func (s *Server) gitHubRoutes() []route {
	const repo = " /api/v3/repos/{owner}/{name}"
	return []route{
		{"GET /api/v3/app", 0, func(*call) reply { return ok(object{"slug": appSlug}) }},
		{"POST /api/v3/app/installations/{id}/access_tokens", 0, s.installationToken},
		{"GET /api/v3/installation/repositories", 0, func(c *call) reply {
			return ok(object{"repositories": page(c, s.visibleTo(c.user), s.gitHubRepository)})
		}},
		{"GET /api/v3/user", 0, notForApps(s.gitHubAccount)},
		{"GET /api/v3/user/repos", 0, notForApps(func(c *call) reply { return ok(page(c, s.visibleTo(c.user), s.gitHubRepository)) })},
		{"POST /api/graphql", 0, s.gitHubGraphQL},
		{"GET" + repo, Read, func(c *call) reply { return ok(s.gitHubRepository(c.repository)) }},
		{"GET" + repo + "/collaborators/{login}/permission", Write, s.gitHubPermission},
		{"GET" + repo + "/branches/{branch}", Read, func(c *call) reply {
			return ok(object{"protection": object{"required_status_checks": object{"contexts": c.repository.required}}})
		}},
		{"GET" + repo + "/rules/branches/{branch}", Read, func(*call) reply {
			if s.quirks[NoRulesets] {
				return fail(http.StatusForbidden, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
			}
			return ok([]object{})
		}},

		{"GET" + repo + "/hooks", Admin, func(c *call) reply {
			return ok(page(c, c.repository.hooks, func(h *hook) object {
				return object{"id": h.id, "url": fmt.Sprintf("%s%s/%d", s.URL, c.URL.Path, h.id), "config": object{"url": h.url}}
			}))
		}},
		{"POST" + repo + "/hooks", Admin, s.gitHubHook},
		{"PATCH" + repo + "/hooks/{id}", Admin, s.gitHubHook},
		{"DELETE" + repo + "/hooks/{id}", Admin, deleteHook},

		{"GET" + repo + "/pulls", Read, func(c *call) reply {
			return ok(page(c, c.repository.requests, func(q *request) object {
				if q.state != forge.Open {
					return nil
				}
				return s.gitHubPull(c.repository, q)
			}))
		}},
		{"GET" + repo + "/pulls/{number}", Read, func(c *call) reply {
			pull := s.gitHubPull(c.repository, c.request)
			pull["mergeable_state"] = c.judge("unknown", "dirty", "blocked", "clean")
			return ok(pull)
		}},
		{"GET" + repo + "/pulls/{number}/reviews", Read, func(c *call) reply {
			return ok(page(c, c.request.reviews, func(r review) object {
				return object{"user": gitHubUser(r.by), "state": map[bool]string{true: "APPROVED", false: "CHANGES_REQUESTED"}[r.approves]}
			}))
		}},

		{"GET" + repo + "/issues/comments", Read, s.gitHubComments},
		{"GET" + repo + "/issues/{number}/comments", Read, s.gitHubComments},
		{"POST" + repo + "/issues/{number}/comments", Read, s.gitHubComment},
		{"PATCH" + repo + "/issues/comments/{id}", Read, s.gitHubComment},

		{"POST" + repo + "/statuses/{commit}", Write, gitHubStatus},
		{"GET" + repo + "/commits/{commit}/status", Read, func(c *call) reply {
			latest := c.repository.latest(c.PathValue("commit"))
			return ok(object{"statuses": page(c, slices.Sorted(maps.Keys(latest)), func(name string) object {
				return object{"context": name, "state": latest[name].Outcome}
			})})
		}},
		{"GET" + repo + "/commits/{commit}/check-runs", Read, func(*call) reply {
			if s.quirks[NoChecksPermission] {
				return fail(http.StatusForbidden, "Resource not accessible by personal access token")
			}
			return ok(object{"check_runs": []object{}})
		}},
	}
}

func invalid(why string) reply {
	return reply{http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": why}}}}
}

func gitHubUser(u *user) object { return object{"id": u.id, "login": u.login} }

func (s *Server) gitHubAccount(c *call) reply {
	if s.quirks[ExpiryIsNow] {
		c.expires = time.Now()
	}
	if !c.expires.IsZero() {
		c.answer.Set("GitHub-Authentication-Token-Expiration", c.expires.UTC().Format("2006-01-02 15:04:05 MST"))
	}
	return ok(gitHubUser(c.user))
}

func (s *Server) gitHubRepository(r *repository) object {
	return object{"id": r.id, "full_name": r.name, "default_branch": "main", "html_url": s.URL + "/" + r.name}
}

func (s *Server) gitHubPermission(c *call) reply {
	u := s.users[c.PathValue("login")]
	if u == nil {
		return notFound()
	}
	return ok(object{"user": gitHubUser(u), "permission": []string{"none", "read", "write", "admin"}[c.repository.access[u.login]]})
}

func (s *Server) gitHubHook(c *call) reply {
	switch hooks := c.repository.hooks; {
	case c.Method == http.MethodPost && len(hooks) >= 20:
		return invalid(`The "push" event cannot have more than 20 hooks`)
	case slices.ContainsFunc(hooks, func(h *hook) bool { return h.url == c.in.Config.URL && h.id != c.id() }):
		return invalid("Hook already exists on this repository")
	default:
		return s.saveHook(c, &hook{url: c.in.Config.URL, secret: c.in.Config.Secret, events: c.in.Events})
	}
}

func (s *Server) gitHubPull(r *repository, q *request) object {
	pull := object{
		"number": q.number, "title": q.title, "user": gitHubUser(q.author), "draft": q.draft(), "state": "closed",
		"html_url": fmt.Sprintf("%s/%s/pull/%d", s.URL, r.name, q.number), "updated_at": q.updated.UTC().Format(time.RFC3339),
		"head": object{"ref": q.branch, "sha": q.head, "repo": s.gitHubRepository(q.source)},
		"base": object{"ref": q.base, "repo": s.gitHubRepository(r)},
		// An unmerged request has a trial merge here.
		"merged_at": nil, "merge_commit_sha": strings.Repeat("f", 40),
	}
	if q.state == forge.Open {
		pull["state"] = "open"
	}
	if q.state == forge.Merged {
		pull["merged_at"], pull["merge_commit_sha"] = pull["updated_at"], q.mergeCommit
	}
	if s.quirks[NoMergeCommit] {
		delete(pull, "merge_commit_sha")
	}
	return pull
}

// gitHubGraphQL gives those of a request's fields that the query mentions.
func (s *Server) gitHubGraphQL(c *call) reply {
	asked := c.in.Variables
	r := s.repositories[asked.Owner+"/"+asked.Name]
	if r == nil || r.access[c.user.login] < Read || asked.Number < 1 || asked.Number > len(r.requests) {
		return ok(object{"errors": []object{{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}}})
	}
	// No branch here requires reviews.
	pull := object{"reviewDecision": nil, "reviewThreads": object{"nodes": []object{}}, "mergeCommit": nil}
	if q := r.requests[asked.Number-1]; q.state == forge.Merged {
		pull["mergeCommit"] = object{"oid": q.mergeCommit}
	}
	maps.DeleteFunc(pull, func(field string, _ any) bool { return !strings.Contains(c.in.Query, field) })
	return ok(object{"data": object{"repository": object{"pullRequest": pull}}})
}

func (s *Server) gitHubComments(c *call) reply {
	comments := slices.Clone(c.repository.comments)
	if c.request == nil && c.FormValue("sort") != "" && c.FormValue("direction") == "desc" {
		slices.Reverse(comments)
	}
	return ok(page(c, comments, func(m *comment) object {
		if c.request != nil && m.number != c.request.number {
			return nil
		}
		return object{
			"id": m.id, "user": gitHubUser(m.author), "body": m.body, "created_at": m.created.UTC().Format(time.RFC3339),
			"issue_url": fmt.Sprintf("%s/api/v3/repos/%s/issues/%d", s.URL, c.repository.name, m.number),
		}
	}))
}

func (s *Server) gitHubComment(c *call) reply {
	if length(c.in.Body) > 65536 {
		return invalid("Body is too long (maximum is 65536 characters)")
	}
	return s.writeComment(c)
}

func gitHubStatus(c *call) reply {
	commit, earlier := c.PathValue("commit"), 0
	for _, s := range c.repository.statuses {
		if s.commit == commit && s.Context == c.in.Context {
			earlier++
		}
	}
	switch {
	case !c.repository.has(commit):
		return fail(http.StatusUnprocessableEntity, "No commit found for SHA: "+commit)
	case !slices.Contains([]string{"pending", "success", "failure", "error"}, c.in.State):
		return invalid("state is not included in the list")
	case length(c.in.Description) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(c.in.Description, func(r rune) bool { return r > 0xFFFF }):
		return invalid("description doesn't accept 4-byte Unicode")
	case earlier >= 1000:
		return invalid("This SHA and context has reached the maximum number of statuses.")
	}
	c.repository.statuses = append(c.repository.statuses, status{commit, forge.Status{
		Context: c.in.Context, Outcome: forge.Outcome(c.in.State), Description: c.in.Description, URL: c.in.TargetURL,
	}})
	return reply{http.StatusCreated, object{"state": c.in.State}}
}
