package forges

import (
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
)

// A Repository is a private repository, with one person's clone of it.
type Repository struct {
	// Name is the identifier, such as acme/infra.
	Name string

	t           testing.TB
	forge       *Forge
	upstream    *Repository // itself, unless it is a fork
	person, dir string
	commits     int
}

// NewRepository makes a repository with these files on main.
func (f *Forge) NewRepository(t testing.TB, name string, files lab.Files) *Repository {
	t.Helper()
	name = f.owner + "/" + name
	f.site.AddRepository(t, name)
	r := f.clone(t, name, Author)
	for login, access := range map[string]forgetest.Access{Bot: forgetest.Admin, Author: forgetest.Write, Reviewer: forgetest.Write, Reader: forgetest.Read} {
		r.Grant(login, access)
	}
	r.commit(files)
	r.push("main")
	return r
}

func (f *Forge) clone(t testing.TB, name, person string) *Repository {
	t.Helper()
	r := &Repository{Name: name, t: t, forge: f, person: person, dir: lab.TempDir(t)}
	r.upstream = r
	origin := f.direct.JoinPath(name + ".git")
	origin.User = url.UserPassword(person, f.tokens[person])
	r.Git("init", "--template=", "--initial-branch=main")
	r.Git("remote", "add", "origin", origin.String())
	return r
}

// Git runs git in the clone, for what has no method, and returns its output.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	git, err := exec.LookPath("git")
	lab.Check(r.t, err)
	email := r.person + "@example.com"
	return strings.TrimSpace(lab.Command{Path: git, Args: args, Dir: r.dir, Env: []string{
		"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=" + r.person, "GIT_AUTHOR_EMAIL=" + email, "GIT_COMMITTER_NAME=" + r.person, "GIT_COMMITTER_EMAIL=" + email,
	}}.Run(r.t).Exits(0).Stdout)
}

// Commit pushes one commit that writes files and deletes paths, and returns it.
// A new branch starts from main.
func (r *Repository) Commit(branch string, files lab.Files, deleted ...string) string {
	r.t.Helper()
	r.checkOut(branch)
	r.commit(files, deleted...)
	return r.push(branch)
}

// ForcePush replaces a branch's last commit with one that writes files.
func (r *Repository) ForcePush(branch string, files lab.Files) string {
	r.t.Helper()
	r.checkOut(branch)
	r.Git("reset", "--hard", "HEAD^")
	r.commit(files)
	return r.push(branch)
}

func (r *Repository) checkOut(branch string) {
	r.t.Helper()
	r.Git("fetch", "--prune", "origin")
	if r.Git("branch", "--remotes", "--list", "origin/"+branch) == "" {
		branch = "main"
	}
	r.Git("checkout", "--detach", "origin/"+branch)
}

func (r *Repository) commit(files lab.Files, deleted ...string) {
	r.t.Helper()
	if len(deleted) > 0 {
		r.Git(append([]string{"rm", "-r", "--"}, deleted...)...)
	}
	files.Write(r.t, r.dir)
	r.Git("add", "--all")
	r.commits++
	r.Git("commit", "--allow-empty", "-m", fmt.Sprintf("Change %d", r.commits))
}

func (r *Repository) push(branch string) string {
	r.t.Helper()
	r.Git("push", "--force", "origin", "HEAD:refs/heads/"+branch)
	return r.Git("rev-parse", "HEAD")
}

// Tag pushes an annotated tag of a commit.
func (r *Repository) Tag(name, commit string) {
	r.t.Helper()
	r.Git("fetch", "origin")
	r.Git("tag", "--force", "-m", name, name, commit)
	r.Git("push", "--force", "origin", "refs/tags/"+name)
}

// DeleteBranch deletes a branch at the forge.
func (r *Repository) DeleteBranch(branch string) {
	r.t.Helper()
	r.Git("push", "origin", ":refs/heads/"+branch)
}

// Head returns the commit that a branch is at.
func (r *Repository) Head(branch string) string {
	r.t.Helper()
	return r.resolve("refs/heads/" + branch)
}

func (r *Repository) resolve(ref string) string {
	r.t.Helper()
	commit, _, _ := strings.Cut(r.Git("ls-remote", "origin", ref), "\t")
	return commit
}

// Fork returns a user's fork, whose requests go to this repository.
func (r *Repository) Fork(login string) *Repository {
	r.t.Helper()
	fork := r.forge.clone(r.t, r.forge.site.Fork(r.t, r.Name, login), login)
	fork.upstream = r
	return fork
}

// Grant changes a user's access.
func (r *Repository) Grant(login string, access forgetest.Access) {
	r.t.Helper()
	r.forge.site.Grant(r.t, r.Name, login, access)
}

// RequireChecks protects main, so that requests need these statuses to succeed.
func (r *Repository) RequireChecks(checks ...string) {
	r.t.Helper()
	r.forge.site.RequireChecks(r.t, r.Name, checks...)
}

// Statuses returns a commit's latest statuses, by context.
func (r *Repository) Statuses(commit string) map[string]forge.Status {
	r.t.Helper()
	return r.forge.site.Statuses(r.t, r.Name, commit)
}

// Hooks returns the URLs of the webhooks.
func (r *Repository) Hooks() []string {
	r.t.Helper()
	return r.forge.site.Hooks(r.t, r.Name)
}

// Fetches returns how often Headland has fetched commits.
func (r *Repository) Fetches() int { return r.forge.Fetches(r.Name) }
