package mirror

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAListIsAskedForAgainOnlyWhenThatMayHelp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := func(context.Context) (int, error) { return 1, nil }
		refuses := func(context.Context) (int, error) { return 0, errors.New("refused") }
		hangs := func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }
		var l lists[int]
		for i, step := range []struct {
			after    time.Duration
			upstream func(context.Context) (int, error)
			want     int
		}{
			{0, refuses, 0},
			{0, answers, 1}, // a refusal costs no time, and is not remembered
			{listLife - time.Second, refuses, 1},
			{time.Second, hangs, 0},
			{silenceLife - time.Second, answers, 0},
			{time.Second, answers, 1},
		} {
			time.Sleep(step.after)
			if got, err := l.get(t.Context(), "name", step.upstream); got != step.want || (err == nil) != (got == 1) {
				t.Errorf("step %d: got %d, %v; want %d", i, got, err, step.want)
			}
		}
	})
}
