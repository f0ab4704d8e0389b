package forgetest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/forge"
)

func gitEnvironment() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_AUTHOR_NAME=Forge", "GIT_AUTHOR_EMAIL=forge@example.com", "GIT_COMMITTER_NAME=Forge", "GIT_COMMITTER_EMAIL=forge@example.com",
		"GIT_CONFIG_PARAMETERS='gc.auto=0' 'maintenance.auto=false' 'uploadpack.allowAnySHA1InWant=true' 'receive.hideRefs=refs/pull' 'receive.hideRefs=refs/merge-requests'",
	}
}

func (r *repository) git(args ...string) (string, error) {
	var complaint bytes.Buffer
	command := exec.Command("git", args...)
	command.Env, command.Stderr = append(gitEnvironment(), "GIT_DIR="+r.dir), &complaint
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w: %s%s", strings.Join(args, " "), r.name, err, output, &complaint)
	}
	return strings.TrimSpace(string(output)), nil
}

func (r *repository) has(commit string) bool {
	_, err := r.git("cat-file", "-e", "--end-of-options", commit+"^{commit}")
	return err == nil
}

func (r *repository) mergedTree(q *request) (string, error) {
	return r.git("merge-tree", "--write-tree", "refs/heads/"+q.base, q.head)
}

func (q *request) draft() bool { return strings.HasPrefix(q.title, "WIP:") }

// serveGit is Git's smart HTTP. It holds the server, so a push and the requests that it moves change as one.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	// CGI wants to know the length.
	body, err := io.ReadAll(r.Body)
	program, missing := exec.LookPath("git")
	if err != nil || missing != nil {
		http.Error(w, fmt.Sprint(err, missing), http.StatusInternalServerError)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()

	name, rest, isGit := strings.Cut(r.URL.Path[1:], ".git/")
	_, secret, _ := r.BasicAuth()
	token, known := s.authenticate(secret)
	repository := s.repositories[name]
	switch {
	case isGit && !known:
		w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		return
	case !isGit || repository == nil || repository.access[token.user.login] < Read:
		http.Error(w, "Repository not found.", http.StatusNotFound)
		return
	case strings.HasSuffix(r.RequestURI, "git-receive-pack") && repository.access[token.user.login] < Write:
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		return
	}

	r = r.Clone(r.Context())
	r.URL.Path, r.Body, r.ContentLength, r.TransferEncoding = "/"+rest, io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	environment := append(gitEnvironment(), "GIT_PROJECT_ROOT="+repository.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER="+token.user.login)
	(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: environment}).ServeHTTP(w, r)
	if rest == "git-receive-pack" {
		s.pushed(repository)
	}
}

func (s *Server) pushed(to *repository) {
	for _, r := range s.repositories {
		for _, q := range r.requests {
			if q.source == to && q.state == forge.Open && s.follow(r, q) != nil {
				q.state = forge.Closed // its branch is gone
				s.changed(r, q, "closed")
			}
		}
	}
	s.deliver(to, pushEvent)
}

// follow moves a request's ref to where its branch is.
func (s *Server) follow(r *repository, q *request) error {
	head, err := q.source.git("rev-parse", "--verify", "refs/heads/"+q.branch)
	if err != nil || head == q.head {
		return err
	}
	namespace := "pull"
	if s.kind == forge.GitLab {
		namespace = "merge-requests"
	}
	if _, err := r.git("fetch", "--no-tags", q.source.dir, fmt.Sprintf("+%s:refs/%s/%d/head", head, namespace, q.number)); err != nil {
		return err
	}
	q.head = head
	s.changed(r, q, "added commits")
	return nil
}

func (s *Server) changed(r *repository, q *request, how string) {
	q.updated = time.Now()
	if s.kind == forge.GitLab {
		r.comments = append(r.comments, &comment{id: s.nextID(), number: q.number, author: q.author, body: how, created: q.updated, system: true})
	}
	s.deliver(r, requestEvent)
}
