package solve

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/util/grpcerrors"
	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc/codes"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/fault"
)

// An error has the end of the failed step's log: a reminder if the display has
// shown the log, and otherwise a longer excerpt.
const (
	shortLog = 1 << 10
	longLog  = 64 << 10
)

// failure watches a solve, so that its error can name the step and not a command line.
type failure struct {
	graph    roles
	logLimit int

	// vertex is the first that failed, and was not just cancelled.
	vertex *client.Vertex
	logs   map[digest.Digest][]byte
	// lostInput is set when an input did not reach the builder.
	lostInput bool
}

func newFailure(graph roles, logLimit int) *failure {
	return &failure{graph: graph, logLimit: logLimit, logs: map[digest.Digest][]byte{}}
}

// leftoverSnapshot is the error of a builder that was killed after it had made a
// snapshot's folder and before it had recorded it. The next snapshot gets the same
// number, fails, and removes the folder.
var leftoverSnapshot = regexp.MustCompile(`failed to rename: .*/snapshots/\d+: file exists`)

// transientError is the error of a solve that failed through no fault of a step,
// and which may well succeed if it is repeated.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func (f *failure) observe(status *client.SolveStatus) {
	for _, vertex := range status.Vertexes {
		switch {
		case vertex.Error == "":
		case f.graph[vertex.Digest] == input:
			f.lostInput = true
		case f.vertex == nil && !strings.Contains(vertex.Error, "canceled"):
			f.vertex = vertex
		}
	}
	for _, log := range status.Logs {
		kept := append(f.logs[log.Vertex], log.Data...)
		// The extra byte shows that the log was truncated.
		f.logs[log.Vertex] = kept[max(0, len(kept)-f.logLimit-1):]
	}
}

// log is the end of the failed step's log, from the start of a line.
func (f *failure) log(limit int) string {
	if f.vertex == nil {
		return ""
	}
	log := bytes.TrimRight(f.logs[f.vertex.Digest], "\r\n")
	if cut := len(f.logs[f.vertex.Digest]) - limit; cut > 0 && cut < len(log) {
		log = log[cut:]
		log = slices.Concat([]byte("...\n"), log[bytes.IndexByte(log, '\n')+1:])
	}
	return strings.ReplaceAll(string(log), "\r\n", "\n")
}

func (f *failure) explain(b *builder.Builder, err error) error {
	cause := f.diagnose(b, err)
	if log := f.log(f.logLimit); log != "" {
		return errors.Join(fmt.Errorf("the step %q failed. Its output:\n%s", f.vertex.Name, log), cause)
	}
	cutShort := f.vertex == nil && (f.lostInput || grpcerrors.Code(err) == codes.Canceled)
	if cutShort || leftoverSnapshot.MatchString(err.Error()) {
		return transientError{cause}
	}
	return cause
}

// diagnose returns nil if the step's log already explains the failure.
func (f *failure) diagnose(b *builder.Builder, err error) error {
	message, log := strings.TrimPrefix(err.Error(), "failed to solve: "), f.log(shortLog)
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(message+log), word) })
	}
	_, exit, exited := strings.Cut(message, "did not complete successfully: ")

	switch {
	case grpcerrors.Code(err) == codes.Unavailable:
		return fmt.Errorf("lost the builder (%s) during the build: %w\nStart it again and repeat the command; finished steps are kept", b.Name, err)
	case mentions("no space left on device"):
		return fmt.Errorf("the disk of the builder (%s) or of the output is full: %s\nFree some space and repeat the command", b.Name, message)
	case mentions("exec format error"):
		return fault.Errorf("the builder (%s) cannot run programs of this platform: %s\nUse a builder of that platform (%s), or install QEMU's binfmt handlers on its host",
			b.Name, message, fault.Field("Builder.Addr"))
	case exited && log != "":
		return nil
	case exited && f.vertex != nil:
		return fmt.Errorf("the step %q failed with no output: %s", f.vertex.Name, exit)
	case mentions("failed to push", "error writing layer blob", "error writing manifest blob"):
		return fmt.Errorf("%s\nCheck the name, that 'docker login' has been run for that registry with the right to push, and that the builder trusts its certificate", message)
	default:
		return fmt.Errorf("the build failed: %s", message)
	}
}
