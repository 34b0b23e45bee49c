package solve

import (
	"fmt"
	"strings"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/util/grpcerrors"
	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc/codes"

	"boxbuild/internal/builder"
)

// keptOutput is how much of a step's output an error repeats.
const keptOutput = 1024

// failure watches a solve, so that its error can name the step and not a command line.
type failure struct {
	vertex *client.Vertex
	output map[digest.Digest][]byte
	// lostInput is set when an input did not reach the builder.
	lostInput, exporting bool
}

// passingError is the error of a solve in which no step failed and nothing was
// written, and which may well succeed if it is repeated.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

func isInput(vertex *client.Vertex) bool { return strings.HasPrefix(vertex.Name, "inputs: ") }

func (f *failure) observe(status *client.SolveStatus) {
	for _, vertex := range status.Vertexes {
		if f.vertex == nil && vertex.Error != "" && !strings.Contains(vertex.Error, "canceled") {
			f.vertex = vertex
		}
		f.lostInput = f.lostInput || vertex.Error != "" && isInput(vertex)
		f.exporting = f.exporting || strings.HasPrefix(vertex.Name, "exporting")
	}
	for _, log := range status.Logs {
		if f.output == nil {
			f.output = map[digest.Digest][]byte{}
		}
		output := append(f.output[log.Vertex], log.Data...)
		f.output[log.Vertex] = output[max(0, len(output)-keptOutput):]
	}
}

func (f *failure) explain(b *builder.Builder, err error) error {
	explained := f.inWords(b, err)
	stepFailed := f.vertex != nil && !isInput(f.vertex)
	if !stepFailed && !f.exporting && (f.lostInput || grpcerrors.Code(err) == codes.Canceled) {
		return passingError{explained}
	}
	return explained
}

func (f *failure) inWords(b *builder.Builder, err error) error {
	message := strings.TrimPrefix(err.Error(), "failed to solve: ")
	output := ""
	if f.vertex != nil {
		output = strings.TrimSpace(string(f.output[f.vertex.Digest]))
	}
	mentions := func(words ...string) bool {
		for _, word := range words {
			if strings.Contains(strings.ToLower(message+output), word) {
				return true
			}
		}
		return false
	}

	switch {
	case grpcerrors.Code(err) == codes.Unavailable:
		return fmt.Errorf("lost the builder (%s) during the build: %w\nStart it again and repeat the command; finished steps are kept", b.Name, err)
	case mentions("no space left on device"):
		return fmt.Errorf("the disk of the builder (%s) or of the output is full: %s\nFree some space and repeat the command", b.Name, message)
	case mentions("exec format error"):
		return fmt.Errorf("the builder (%s) cannot run programs of this platform: %s\nUse a builder of that platform (--addr), or install QEMU's binfmt handlers on its host", b.Name, message)
	case mentions("failed to push", "error writing layer blob", "error writing manifest blob"):
		return fmt.Errorf("%s\nCheck the name, that 'docker login' has been run for that registry with the right to push, and that the builder trusts its certificate", message)
	case output != "" && mentions("did not complete successfully"):
		return fmt.Errorf("the step %q failed. Its last output:\n%s", f.vertex.Name, output)
	default:
		return fmt.Errorf("the build failed: %s", message)
	}
}
