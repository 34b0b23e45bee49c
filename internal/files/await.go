package files

import "context"

// Await returns what read does, or gives up on it when ctx ends. Parsers take no context,
// and a pipe may never end. Since read is then left running, it must write nothing.
func Await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
