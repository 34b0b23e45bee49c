// Package transfer copies files between the host and a running box, as a tar stream through
// a command in the box. A copy therefore has exactly the box's view and rights.
//
// The receiving side unpacks into a temporary folder, and renames the files into
// place only once all have arrived. Nothing that the box sends is trusted.
package transfer

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// Options adjust a copy.
type Options struct {
	// FollowLink copies what the source leads to, if it is a symlink.
	FollowLink bool
	// Overwrite lets a folder from the box replace files of the host.
	Overwrite bool
}

// Result tells what a copy did.
type Result struct {
	// Path is where the copy is, or "" for a tar stream.
	Path string
	// Files counts all but folders, and Bytes is their size.
	Files   int
	Bytes   int64
	Skipped []Skipped
}

// Skipped is a path, relative to the source, that was left out.
type Skipped struct {
	Path   string
	Reason Reason
}

// Reason says why a path was left out.
type Reason string

// The reasons, which package runtime explains.
const (
	Hidden  Reason = "hidden"
	Git     Reason = "git"
	Link    Reason = "link"
	Special Reason = "special"
)

func (r *Result) skip(name string, reason Reason) {
	r.Skipped = append(r.Skipped, Skipped{name, reason})
}

// A Box is the other end of a copy.
type Box struct {
	// Exec runs a command in the box, and returns its exit code.
	Exec func(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) (int, error)
	// Mounted has the real folders of the host that the box can write to.
	Mounted []string
	// Secrets returns the real paths in a real folder of the host that the box must not get.
	Secrets func(dir string) ([]string, error)
	// IsSecret is Secrets for one real path.
	IsSecret func(file string) (bool, error)
	Warn     func(format string, args ...any)
}

// The program comes with the binary, since a sandbox can be much older than that.
//
//go:embed inbox.py
var program string

const (
	bufferSize = 256 * units.KiB
	maxStderr  = 2 * units.KiB
)

// reply is the first line of the program's output.
type reply struct {
	// Kind and Error describe a refusal.
	Kind, Error string
	Path        string
	Hidden      []string
}

var refusals = map[string]error{"invalid": fault.ErrInvalid, "not_found": fault.ErrNotFound, "conflict": fault.ErrConflict}

// exchange runs the program. send, if set, writes its input. receive takes its reply and the
// rest of its output. A failure on one side ends the other, and the first failure is returned.
func (b Box) exchange(ctx context.Context, args []string, send func(io.Writer) error, receive func(reply, io.Reader) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	var stdin io.Reader
	if send != nil {
		input, sent := io.Pipe()
		defer func() { _ = input.Close() }()
		stdin = input
		// Nothing waits for this goroutine, which may be stuck reading the caller's input.
		go func() {
			buffered := bufio.NewWriterSize(sent, bufferSize)
			err := send(buffered)
			if err == nil {
				err = buffered.Flush()
			}
			if err != nil && !errors.Is(err, io.ErrClosedPipe) {
				fail(err)
			}
			_ = sent.Close()
		}()
	}

	output, stdout := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() { _ = stdout.CloseWithError(b.run(ctx, args, stdin, stdout)) })
	// This frees both a reader and a writer that wait for the other.
	stop := context.AfterFunc(ctx, func() { _ = stdout.CloseWithError(context.Cause(ctx)) })
	defer stop()

	err := readReply(bufio.NewReaderSize(output, bufferSize), receive)
	if err != nil {
		fail(err)
		err = context.Cause(ctx)
	}
	running.Wait()
	return err
}

// run returns an error unless the program succeeded.
func (b Box) run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	stderr := text.Head{Limit: maxStderr}
	code, err := b.Exec(ctx, append([]string{"/usr/bin/python3", "-IS", "-c", program}, args...), stdin, stdout, &stderr)
	said := stderr.Trimmed()
	switch {
	case err != nil:
		return err
	case code != 0:
		return fmt.Errorf("the copy failed in the sandbox: %s", cmp.Or(said, fmt.Sprint("exit code ", code)))
	case said != "":
		b.Warn("%s", said)
	}
	return nil
}

func readReply(output *bufio.Reader, receive func(reply, io.Reader) error) error {
	line, err := output.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	var r reply
	if err := json.Unmarshal(line, &r); err != nil {
		return fmt.Errorf("the sandbox gave no valid reply: %w", err)
	}
	if r.Error != "" {
		return fault.Of(refusals[r.Kind], "%.1000s", r.Error)
	}
	return receive(r, output)
}

// awaitEnd returns the program's failure, which comes after all of its output.
func awaitEnd(output io.Reader) error {
	_, err := io.Copy(io.Discard, output)
	return err
}

// inBox makes a path absolute. It is not cleaned, since a final "/" or "/." has a meaning.
func inBox(name string) (string, error) {
	switch {
	case name == "":
		return "", fault.Invalid("the path in the sandbox is empty; write . for %s", contract.Workspace)
	case path.IsAbs(name):
		return name, nil
	}
	return contract.Workspace + "/" + name, nil
}

// nameOf is the name that a copy of source gets inside a folder. It is "" if only the
// contents of source are copied, as for "dir/.".
func nameOf(source string) string {
	if name := path.Base(source); name != "." && name != ".." && name != "/" {
		return name
	}
	return ""
}
