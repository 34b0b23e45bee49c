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

// Tries is for a range loop that runs once at least, and again after each pause until ctx ends.
func Tries(ctx context.Context, pause time.Duration) func(yield func() bool) {
	return func(yield func() bool) {
		for yield() && For(ctx, pause) {
		}
	}
}
