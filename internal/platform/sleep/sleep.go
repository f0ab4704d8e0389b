// Package sleep is time.Sleep for work that can be called off.
package sleep

import (
	"context"
	"time"
)

// For waits until d has passed or ctx is done, and returns ctx's error.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
