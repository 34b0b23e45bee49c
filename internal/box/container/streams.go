package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/terminal"
)

// Streams has the fields of runtime.Streams, which explains them.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	TTY            bool
}

// detachKeys are keys that nobody types, since detaching cannot be turned off.
// The default, Ctrl-P Ctrl-Q, holds back Ctrl-P, which agents and shells use.
const detachKeys = `ctrl-^,ctrl-],ctrl-^,ctrl-\,ctrl-^,ctrl-_`

// size is the terminal's height and width, or zero without one.
func (s Streams) size() [2]uint {
	if !s.TTY {
		return [2]uint{}
	}
	rows, cols := terminal.Size(s.Stdout)
	return [2]uint{rows, cols}
}

// env is what the entrypoint must know of the streams, as KEY=VALUE.
func (s Streams) env() []string {
	if !s.TTY {
		return nil
	}
	size := s.size()
	return []string{fmt.Sprintf("%s=%d %d", contract.EnvTTYSize, size[0], size[1])}
}

// outputError is a failure of the caller's writer, and not of the engine.
type outputError struct{ error }

func (e outputError) Unwrap() error { return e.error }

type outputWriter struct{ io.Writer }

func (w outputWriter) Write(p []byte) (int, error) {
	if w.Writer == nil {
		return len(p), nil
	}
	n, err := w.Writer.Write(p)
	if err != nil {
		return n, outputError{err}
	}
	return n, nil
}

// guardedOutput is the way from a box to the caller's writers.
func guardedOutput(stdout, stderr io.Writer) (guardedOut, guardedErr io.Writer) {
	stdout, stderr = terminal.Guard(stdout, stderr)
	return outputWriter{stdout}, outputWriter{stderr}
}

// A session copies between the caller's streams and a process in a box.
type session struct {
	// output gets one value when the output ends: nil, an outputError, or the
	// connection's error.
	output <-chan error
	// suspended gets a value when Ctrl-Z has been pressed.
	suspended chan struct{}
	// unanswered gets a value when Ctrl-C has been pressed three times, and no
	// output has come in between.
	unanswered chan struct{}
	interrupts atomic.Int32
	// resize sends the terminal's size. Call it once the process runs.
	resize func()
	// close hangs up and gives the terminal back.
	close func()
}

// attachStreams starts copying, and owns conn from then on.
func attachStreams(conn client.HijackedResponse, streams Streams, resize func(rows, cols uint) error) (*session, error) {
	output, ended := make(chan error, 1), make(chan struct{})
	s := &session{output: output, resize: func() {}, suspended: make(chan struct{}, 1), unanswered: make(chan struct{}, 1)}
	open, hangUp := context.WithCancel(context.Background())
	stdout, stderr := guardedOutput(streams.Stdout, streams.Stderr)
	restore := func() {}
	if streams.TTY {
		cook, err := terminal.Raw(streams.Stdin)
		if err != nil {
			hangUp()
			conn.Close()
			return nil, err
		}
		screen := terminal.NewScreen(stdout)
		stdout = screen
		var resizing sync.Mutex // or an older size could arrive last
		s.resize = func() {
			resizing.Lock()
			defer resizing.Unlock()
			// It fails when the process has just ended, which the caller learns anyway.
			_ = resize(terminal.Size(streams.Stdout))
		}
		unwatch := terminal.OnResize(s.resize)
		restore = func() {
			unwatch()
			screen.Restore()
			cook()
		}
	}
	s.close = sync.OnceFunc(func() {
		hangUp()
		conn.Close()
		select {
		case <-ended:
		case <-time.After(time.Second): // the caller's writer is stuck, as a pager's pipe can be
		}
		restore()
	})

	switch {
	case streams.Stdin == nil:
	case streams.TTY:
		// Its end is not passed on: engines take that for a hang-up, and drop the output.
		go s.keys().Copy(open, conn.Conn, streams.Stdin)
	default:
		go func() {
			// A command may end without reading its input.
			_, _ = io.Copy(conn.Conn, streams.Stdin)
			_ = conn.CloseWrite()
		}()
	}
	go func() {
		var err error
		if streams.TTY {
			_, err = io.Copy(stdout, answers{conn.Reader, s})
		} else {
			_, err = stdcopy.StdCopy(stdout, stderr, conn.Reader)
		}
		// An engine that closes with input unread resets the connection.
		if _, ours := errors.AsType[outputError](err); !ours && errors.Is(err, syscall.ECONNRESET) {
			err = nil
		}
		output <- err
		close(ended)
		// The engine cannot stop a container whose output nobody takes.
		_, _ = io.Copy(io.Discard, conn.Reader)
	}()
	return s, nil
}

func (s *session) keys() terminal.Keys {
	notify := func(c chan<- struct{}) {
		select {
		case c <- struct{}{}:
		default:
		}
	}
	return terminal.Keys{
		Suspend: func() { notify(s.suspended) },
		Interrupt: func() {
			if s.interrupts.Add(1) >= interruptsToKill {
				notify(s.unanswered)
			}
		},
	}
}

// answers reads a terminal's output, which shows that the engine is at work.
type answers struct {
	output  io.Reader
	session *session
}

func (a answers) Read(p []byte) (int, error) {
	defer a.session.interrupts.Store(0)
	return a.output.Read(p)
}
