// Package wait pauses for as long as a context lasts.
package wait

import (
	"context"
	"time"
)

// For waits, and returns false if ctx has ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
