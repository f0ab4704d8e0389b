package registry

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/outbound"
)

func TestAGitThatTimesOutIsNoFaultOfTheModule(t *testing.T) {
	store := gitrepo.NewStore(t.TempDir(), outbound.New(outbound.Guard{}), gitrepo.Limits{Timeout: time.Nanosecond})
	// Git is out of time before it starts, so nothing is called.
	_, late := store.Open("slow", gitrepo.Remote{URL: "http://127.0.0.1/slow"}).Refs(t.Context())
	if d, err := refused(late); d.refusal != nil || !errors.Is(err, gitrepo.ErrTimeout) {
		t.Errorf("got the refusal %v and the error %v", d.refusal, err)
	}
}

func TestAnArchiveWaitsItsTurnToBeParsed(t *testing.T) {
	s := &Service{describing: make(chan struct{}, describedAtOnce)}
	for range describedAtOnce {
		s.describing <- struct{}{}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := s.describe(ctx, "none"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
