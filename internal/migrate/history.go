package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// movingReason is that of the lock on a workspace whose history is incomplete. The
// lock outlasts an interruption, since no run may start from a state of long ago.
const movingReason = "headland migrate has not finished copying the state: run it again"

// transfer is the copying of one workspace's history.
type transfer struct {
	*migration
	result *Result

	source []Version
	notes  []string
	// held are the checksums at the destination, oldest first.
	held []string
	// next is the first of the source's versions that the destination lacks.
	next int
}

// compare finds what is left to copy.
func (t *transfer) compare(ctx context.Context) error {
	h, err := t.migration.source.History(ctx, t.result.Name)
	if err != nil {
		return err
	}
	t.source, t.notes, t.result.States, t.result.current = h.Versions, h.Notes, len(h.Versions), h.current()
	if t.held, err = t.checksums(ctx); err != nil || len(t.held) == 0 {
		return err
	}
	sums := make([]string, len(t.source))
	for i := range t.source {
		if v := &t.source[i]; v.MD5 == "" {
			file, err := v.fetch(ctx)
			if err != nil {
				return err
			}
			_ = file.Close() // it was only read for its checksum
		}
		sums[i] = t.source[i].MD5
	}
	var related bool
	if t.next, related = resumeAt(sums, t.held); !related {
		return fmt.Errorf("%s/%s exists and has different state, so nothing of it was changed: rename it, or use --prefix", t.Organization, t.result.placed.name())
	}
	if t.next == len(sums) && t.next > 0 && sums[t.next-1] != t.held[len(t.held)-1] {
		t.notes = append(t.notes, "it has newer state here, which is kept")
	}
	return nil
}

// checkCurrent fails if the source has been written since its states were listed.
func (m *migration) checkCurrent(ctx context.Context, r *Result) error {
	if m.DryRun {
		return nil
	}
	h, err := m.source.History(ctx, r.Name)
	if err != nil {
		return fmt.Errorf("looking for a newer state at the source: %w", err)
	}
	if now := h.current(); now.Name != r.current.Name || !now.CreatedAt.Equal(r.current.CreatedAt) {
		r.MD5 = ""
		return errors.New("the source got a newer state during the migration, so the one here is out of date: stop its runs there")
	}
	return nil
}

// resumeAt returns the first of the source's versions to copy, given the checksums
// of its history and of one that is held. They are related if the destination has nothing newer than
// what they share, or the source has not.
func resumeAt(source, held []string) (next int, related bool) {
	if shared := min(len(source), len(held)); shared > 0 && slices.Equal(source[:shared], held[:shared]) {
		return shared, true
	}
	// --current-only leaves gaps.
	missing := held
	for i, sum := range source {
		if len(missing) > 0 && sum == missing[0] {
			if missing = missing[1:]; len(missing) == 0 {
				return i + 1, true
			}
		}
	}
	// Either may lack the oldest versions: a source expires them, and a state may have been pushed by hand.
	for next = len(source); next > 0; next-- {
		if shared := min(next, len(held)); slices.Equal(source[next-shared:next], held[len(held)-shared:]) {
			// If what is left to copy has been here before, one end has restored an old state, and either may be the right one.
			return next, !slices.ContainsFunc(held[:len(held)-shared], func(sum string) bool { return slices.Contains(source[next:], sum) })
		}
	}
	return len(source), len(source) > 0 && slices.Contains(held, source[len(source)-1])
}

func (t *transfer) checksums(ctx context.Context) (sums []string, err error) {
	if t.result.placed.ID == "" {
		return nil, nil
	}
	versions, err := t.to.list(ctx, "workspaces/"+t.result.placed.ID+"/state-versions?filter%5Bstatus%5D=finalized")
	for _, v := range slices.Backward(versions) {
		sums = append(sums, v.Attributes.text("md5"))
	}
	return sums, err
}

// copy sends what is left, oldest first, and then reads the checksums back.
func (t *transfer) copy(ctx context.Context) error {
	r, left := t.result, t.source[t.next:]
	if t.CurrentOnly && len(left) > 1 {
		left = left[len(left)-1:]
	}
	r.Notes = append(r.Notes, t.notes...)
	if t.DryRun {
		r.Copied = len(left)
		return nil
	}
	if len(left) > 0 {
		if err := t.to.lock(ctx, r.placed.ID, movingReason); err != nil {
			return fmt.Errorf("locking it: %w", err)
		}
		if err := t.sendAll(ctx, left); err != nil {
			return fmt.Errorf("%w; it stays locked, since its state is not the newest", err)
		}
	}
	if len(t.source) > 0 {
		r.MD5 = t.source[len(t.source)-1].MD5
	}
	if len(left) == 0 && !lockedFor(r.placed, movingReason) {
		return nil
	}
	_, err := t.to.exchange(ctx, http.MethodPost, "workspaces/"+r.placed.ID+"/actions/unlock", nil)
	if err != nil {
		if w, unread := t.findWorkspace(ctx, r.Name); unread != nil || lockedFor(w, movingReason) {
			return fmt.Errorf("unlocking it: %w", err)
		}
	}
	return nil
}

func (t *transfer) sendAll(ctx context.Context, versions []Version) error {
	for i := range versions {
		if err := t.send(ctx, &versions[i]); err != nil {
			return err
		}
		t.held = append(t.held, versions[i].MD5)
		t.result.Copied++
	}
	stored, err := t.checksums(ctx)
	if err == nil && !slices.Equal(stored, t.held) {
		err = errors.New("the checksums of the stored states are not those that were sent")
	}
	return err
}

func (t *transfer) send(ctx context.Context, v *Version) error {
	file, err := v.fetch(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	query := url.Values{"position": {strconv.Itoa(len(t.held))}, "md5": {v.MD5}}
	if v.CreatedAt.Unix() > 0 {
		query.Set("created-at", v.CreatedAt.UTC().Format(time.RFC3339Nano))
	}
	if _, err := t.to.exchange(ctx, http.MethodPost, "workspaces/"+t.result.placed.ID+"/state-versions/import?"+query.Encode(), file.reader()); err != nil {
		return fmt.Errorf("storing %s: %w", v.Name, err)
	}
	return nil
}
