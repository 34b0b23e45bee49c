package standalone

// This file joins an editor's gateway to its keeper on the host. The keeper runs a command in
// the gateway's container, whose input and output lead to a socket that nothing outside can reach.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"path/filepath"
	"sync"

	"boxbuild/internal/box/allow"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/wait"
)

const (
	// keeperSocket is among the keys, none of which has such a name.
	keeperSocket = "..keeper"
	// queuedRefusals is how many wait for a slow reader. Later ones are dropped, so that no connection waits.
	queuedRefusals = 256
)

// A report is a refusal, or else the answer to an entry. The log cannot stand in for it, since that has no paths.
type report struct {
	Refused  *gateway.Contact `json:"refused,omitempty"`
	Rejected string           `json:"rejected,omitempty"`
}

type refusalQueue chan gateway.Contact

func (q refusalQueue) add(c gateway.Contact) {
	if c.Verdict == gateway.Refused {
		select {
		case q <- c:
		default:
		}
	}
}

// allowlist has the keeper's entries, which outlast a change of the keys.
type allowlist struct {
	mu      sync.Mutex
	entries []string
	current *gateway.Gateway
}

func (a *allowlist) add(entry string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := gateway.CheckAllow(entry); err != nil {
		return err
	}
	a.entries = append(a.entries, entry)
	if a.current == nil {
		return nil
	}
	return a.current.Allow(entry)
}

// applyTo gives g the entries so far, and all later ones.
func (a *allowlist) applyTo(g *gateway.Gateway) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.current = g
	return g.Allow(a.entries...)
}

// serveKeeper returns once a keeper has come and gone, or ctx ends.
func (r *runner) serveKeeper(ctx context.Context, listener net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	conn, err := listener.Accept()
	_ = listener.Close()
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() { _ = conn.Close() }()
	// Each report is one write, so they do not mix.
	send := func(sent report) { _ = json.NewEncoder(conn).Encode(sent) }
	go func() {
		for {
			select {
			case c := <-r.refusals:
				send(report{Refused: &c})
			case <-ctx.Done():
				return
			}
		}
	}()
	var entry string
	for entries := json.NewDecoder(conn); entries.Decode(&entry) == nil; {
		var answer report
		if err := r.allowed.add(entry); err != nil {
			answer.Rejected = r.Namer.Error(err)
		}
		send(answer)
	}
}

// JoinKeeper connects in and out to the gateway whose keys are in dir. That gateway ends when in does.
func JoinKeeper(ctx context.Context, dir string, in io.Reader, out io.Writer) error {
	// The gateway may only just have started.
	for range wait.Tries(ctx, pollInterval) {
		if conn, err := net.Dial("unix", filepath.Join(dir, keeperSocket)); err == nil {
			go func() {
				_, _ = io.Copy(conn, in)
				_ = conn.Close()
			}()
			_, _ = io.Copy(out, conn)
			return nil
		}
	}
	return context.Cause(ctx)
}

// Follow is the keeper's side of [JoinKeeper]. It sends the box's entries and keeps its refusals, until in ends.
func Follow(box allow.Box, in io.Reader, out io.Writer) error {
	refusals, answers := make(refusalQueue, queuedRefusals), make(chan string, 1)
	go func() {
		defer close(refusals)
		defer close(answers)
		for reports := json.NewDecoder(in); ; {
			var got report
			if reports.Decode(&got) != nil {
				return
			} else if got.Refused != nil {
				refusals.add(*got.Refused)
			} else {
				answers <- got.Rejected
			}
		}
	}()
	admit := func(entry string) error {
		// A failure here ends the answers too.
		_ = json.NewEncoder(out).Encode(entry)
		if rejected, answered := <-answers; rejected != "" || !answered {
			return errors.New(cmp.Or(rejected, "its gateway has stopped; open the folder in the editor again"))
		}
		return nil
	}
	follower := box.Follow(func(entries ...string) (err error) {
		for _, entry := range entries {
			err = cmp.Or(err, admit(entry))
		}
		return err
	})
	for c := range refusals {
		follower.Note(c)
	}
	return follower.Close()
}
