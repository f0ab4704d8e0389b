package vcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const (
	// HookPath is followed by a repository's identifier in the URL of its webhook.
	HookPath = "/webhooks/"

	// A webhook is put right every hookRepair, since people delete them and forges
	// switch them off. One that could not be made is tried again after hookRetry.
	hookRepair = 6 * time.Hour
	hookRetry  = 10 * time.Minute
)

// hookOrder has a repository's webhook made or repaired, or else removed. Both
// go through one lane, so that a removal comes last.
type hookOrder struct {
	Remove *hookRemoval `json:"remove,omitzero"`
}

// hookRemoval needs no row, since it may outlive the connection.
type hookRemoval struct {
	Account    account `json:"account"`
	Repository string  `json:"repository"`
	URL        string  `json:"url"`
}

// HookURL is where a repository's forge sends its events.
func (s *Service) HookURL(repositoryID string) string { return s.siteURL + HookPath + repositoryID }

func (s *Service) queueHooks(ctx context.Context) error {
	return s.takeDue(ctx, "repositories", "hook_due_at", hookRepair, func(tx *db.Tx, repositoryID string) error {
		return s.hooks.Enqueue(ctx, tx, repositoryID, hookOrder{})
	})
}

func (s *Service) tendHook(ctx context.Context, job jobs.Job[hookOrder]) error {
	if job.Payload.Remove != nil {
		return s.removeHook(ctx, job.Lane, job.Payload.Remove)
	}
	r, c, err := s.loadRepository(ctx, s.DB, job.Lane)
	if err != nil {
		return unlessGone(err)
	}
	// A default branch seldom changes, so it is looked up here and not in each sync.
	if found, err := s.lookUp(ctx, c, r.Identifier); err == nil {
		r.DefaultBranch = found.DefaultBranch
	}
	failure := s.ensureHook(ctx, r, c)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wait := hookRepair
	if failure != nil {
		wait = hookRetry
	}
	return errs.First(s.doubt(ctx, c.ID, failure), s.DB.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `UPDATE repositories SET default_branch = $2, hook_url = $3, hook_trouble = $4, hook_due_at = $5 WHERE id = $1`,
			r.ID, r.DefaultBranch, r.HookURL, explain(failure), tx.Now.Add(wait))
	}))
}

func (s *Service) ensureHook(ctx context.Context, r *Repository, c *Connection) error {
	f, err := s.forge(c)
	if f == nil {
		return err
	}
	secret, err := seal.Open[string](s.Keys, r.ID, r.SealedSecret)
	if err != nil {
		return err
	}
	wanted := s.HookURL(r.ID)
	if r.HookURL != "" && r.HookURL != wanted { // the server has moved
		if err := f.RemoveHook(ctx, r.Identifier, r.HookURL); err != nil {
			return err
		}
	}
	if err := f.EnsureHook(ctx, r.Identifier, wanted, secret); err != nil {
		return err
	}
	r.HookURL = wanted
	return nil
}

func (s *Service) removeHook(ctx context.Context, repositoryID string, order *hookRemoval) error {
	f, err := s.newForge(order.Account)
	if err != nil {
		return jobs.Final(err)
	}
	// A hook may have been made since the order was written.
	for _, hookURL := range slices.Compact([]string{s.HookURL(repositoryID), cmp.Or(order.URL, s.HookURL(repositoryID))}) {
		switch err := f.RemoveHook(ctx, order.Repository, hookURL); {
		case err == nil, errors.Is(err, forge.ErrNotFound):
		case !errors.Is(err, forge.ErrDenied):
			return fmt.Errorf("removing the webhook of %s: %w", order.Repository, err)
		case order.URL != "": // else the account never could make one
			return jobs.Final(fmt.Errorf("the webhook of %s is left behind: %w", order.Repository, err))
		}
	}
	return nil
}

// Receive takes a webhook's delivery. It only checks who sent it, and wakes the repository.
func (s *Service) Receive(ctx context.Context, repositoryID string, header http.Header, body io.Reader) error {
	r, err := LoadRepository(ctx, s.DB, repositoryID)
	if err != nil {
		return err
	}
	if r.Provider == Git {
		return errs.Missing("repository", repositoryID)
	}
	secret, err := seal.Open[string](s.Keys, r.ID, r.SealedSecret)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if !forge.Verify(r.Provider.Kind(), header, content, secret) {
		return errs.New(errs.Unauthenticated, "the delivery is not signed with this webhook's secret")
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return errs.First(tx.Exec(ctx, `UPDATE repositories SET heard_at = $2 WHERE id = $1`, r.ID, tx.Now), s.Wake(ctx, tx, r.ID))
	})
}
