package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
)

// Outcome is what became of a workspace, or in a dry run what would.
type Outcome string

const (
	// Copied is a workspace that is new, or got states.
	Copied Outcome = "copied"
	// Present is one whose states were all there already.
	Present Outcome = "present"
	// Failed is one whose Error says why.
	Failed Outcome = "failed"
)

// Result is the report on one workspace.
type Result struct {
	// Name is the one at the source.
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// States counts the source's versions, and Copied those that were copied this time.
	States int `json:"states"`
	Copied int `json:"copied"`
	// MD5 is the checksum of the source's current state, once the copy is known to have it.
	MD5   string   `json:"md5,omitempty"`
	Error string   `json:"error,omitempty"`
	Notes []string `json:"notes,omitempty"`
	Plan  *Plan    `json:"plan,omitempty"`

	workspace *Workspace
	// placed is the workspace at the destination.
	placed resource
	// current is the source's newest version when it was copied.
	current Version
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Need is something that must be entered again.
type Need struct {
	// Key is its name in a file of secrets.
	Key  string `json:"key"`
	What string `json:"what"`
}

// Report is all that a migration or an export has to say. It holds no secret.
type Report struct {
	Workspaces []*Result `json:"workspaces"`
	// Created counts what was made, by kind.
	Created map[string]int `json:"created"`
	Needs   []Need         `json:"needs"`
	Notes   []string       `json:"notes"`
	// Errors are failures outside any workspace.
	Errors []string `json:"errors"`

	mu sync.Mutex
}

func newReport(o *Organization) *Report {
	r := &Report{Workspaces: []*Result{}, Created: map[string]int{}, Needs: []Need{}, Notes: append([]string{}, o.Notes...), Errors: []string{}}
	for _, name := range o.Workspaces {
		r.Workspaces = append(r.Workspaces, &Result{Name: name})
	}
	return r
}

func (r *Report) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Report) count(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Created[kind]++
}

func (r *Report) need(key, what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Needs = append(r.Needs, Need{key, what})
}

// lacks reports whether a value of one of a holder's variables is needed.
func (r *Report) lacks(holder string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.Needs, func(n Need) bool { return strings.HasPrefix(n.Key, holder+"/") })
}

// needAll lists the sensitive ones among a holder's variables.
func (r *Report) needAll(holder string, variables []Variable) {
	for _, v := range variables {
		if v.Sensitive {
			r.need(v.secretKey(holder), "a sensitive value")
		}
		if v.Sensitive && v.HasPlanValue {
			r.need(v.secretKey(holder)+planValueSuffix, "its value for plans")
		}
	}
}

func (r *Report) finish() *Report {
	slices.SortFunc(r.Needs, func(a, b Need) int { return cmp.Compare(a.Key, b.Key) })
	r.Needs = slices.Compact(r.Needs)
	return r
}

// Failed reports whether anything did.
func (r *Report) Failed() bool {
	return len(r.Errors) > 0 || slices.ContainsFunc(r.Workspaces, func(w *Result) bool { return w.Outcome == Failed })
}

// Batch says which workspaces to work on, and how.
type Batch struct {
	// Only holds names or patterns. If it is empty, all workspaces are taken.
	Only     []string
	Parallel int
	// Progress, if set, is told of each workspace that is done, one at a time.
	Progress func(done, total int, result *Result)
}

// survey narrows a source's workspaces to those that are asked for.
func (b Batch) survey(ctx context.Context, source Source) (*Organization, error) {
	o, err := source.Survey(ctx)
	if err != nil || len(b.Only) == 0 {
		return o, err
	}
	wanted := map[string]bool{}
	for _, pattern := range b.Only {
		found := false
		for _, name := range o.Workspaces {
			if matches, _ := path.Match(pattern, name); matches {
				wanted[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("none of the source's workspaces matches %q", pattern)
		}
	}
	o.Workspaces = slices.DeleteFunc(o.Workspaces, func(name string) bool { return !wanted[name] })
	return o, nil
}

// each does work for the workspaces that have not failed. One's failure is its own.
func (b Batch) each(ctx context.Context, results []*Result, work func(*Result) error) {
	results = slices.DeleteFunc(slices.Clone(results), func(r *Result) bool { return r.Outcome == Failed })
	var (
		workers sync.WaitGroup
		mu      sync.Mutex
		done    int
	)
	slots := make(chan struct{}, max(b.Parallel, 1))
	for _, result := range results {
		slots <- struct{}{}
		workers.Go(func() {
			defer func() { <-slots }()
			err := ctx.Err()
			if err == nil {
				err = work(result)
			}
			if err != nil && ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			if err != nil {
				result.Outcome, result.Error = Failed, err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; b.Progress != nil && ctx.Err() == nil {
				b.Progress(done, len(results), result)
			}
		})
	}
	workers.Wait()
}
