package solve

import (
	"errors"
	"testing"

	"github.com/moby/buildkit/client"
	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"boxbuild/internal/builder"
)

func TestWhichFailuresAreRepeated(t *testing.T) {
	cancelled := &client.Vertex{Name: "inputs: pip", Error: "context canceled"}
	for name, c := range map[string]struct {
		code     codes.Code
		vertices []*client.Vertex
		repeated bool
	}{
		"another build's cancellation":  {codes.Canceled, nil, true},
		"another build's session":       {codes.Unavailable, []*client.Vertex{cancelled}, true},
		"a step, which cancels inputs":  {codes.Unknown, []*client.Vertex{cancelled, {Name: "apt: install", Error: "exit code: 1"}}, false},
		"an export that may have begun": {codes.Canceled, []*client.Vertex{{Name: "exporting to oci image format"}}, false},
		"a builder that is gone":        {codes.Unavailable, nil, false},
	} {
		var f failure
		f.observe(&client.SolveStatus{Vertexes: c.vertices})
		_, repeated := errors.AsType[passingError](f.explain(&builder.Builder{}, status.Error(c.code, "ended")))
		assert.Equal(t, c.repeated, repeated, name)
	}
}
