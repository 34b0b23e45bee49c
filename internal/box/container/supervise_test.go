package container

import (
	"context"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// superviseDeaf supervises, on a fake clock, a process that never ends.
func superviseDeaf(t *testing.T, output error, signals ...os.Signal) (result Result, last syscall.Signal, took time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		sent := make(chan syscall.Signal, 16)
		deaf := process{
			wait:   func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() },
			signal: func(_ context.Context, s syscall.Signal) { sent <- s },
		}
		pending, outputs := make(chan os.Signal, len(signals)), make(chan error, 1)
		for _, s := range signals {
			pending <- s
		}
		if output != nil {
			outputs <- output
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		result, err = supervise(ctx, deaf, &session{output: outputs}, pending, nil)
		took = time.Since(start)
		synctest.Wait()
		for len(sent) > 0 && last != syscall.SIGKILL {
			last = <-sent
		}
	})
	return result, last, took, err
}

func TestACommandThatIgnoresItsEndIsKilled(t *testing.T) {
	for _, c := range []struct {
		output  error
		signals []os.Signal
		code    int
		grace   time.Duration
	}{
		{signals: []os.Signal{syscall.SIGTERM}, code: 137, grace: StopGrace},
		{signals: []os.Signal{syscall.SIGHUP}, code: 137, grace: StopGrace},
		{signals: []os.Signal{os.Interrupt, os.Interrupt, os.Interrupt}, code: 130},
		{output: outputError{syscall.EPIPE}, code: 141, grace: time.Second},
	} {
		result, last, took, err := superviseDeaf(t, c.output, c.signals...)
		require.NoError(t, err)
		assert.Equal(t, c.code, result.ExitCode)
		assert.Equal(t, syscall.SIGKILL, last)
		assert.Equal(t, c.grace, took)
	}
}

func TestACommandMayOutliveTwoInterrupts(t *testing.T) {
	_, last, _, err := superviseDeaf(t, nil, os.Interrupt, os.Interrupt)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, syscall.SIGINT, last)
}

func TestLostOutputIsAnError(t *testing.T) {
	_, _, _, err := superviseDeaf(t, outputError{syscall.ENOSPC})
	assert.ErrorIs(t, err, syscall.ENOSPC)
}

func TestACreateHasAGraceAndNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, giveUp := context.WithCancel(t.Context())
		ctx, cancel := WithGracePeriod(caller, StopGrace)
		defer cancel()
		start := time.Now()
		time.AfterFunc(time.Hour, giveUp)
		<-ctx.Done()
		assert.Equal(t, time.Hour+StopGrace, time.Since(start))
	})
}
