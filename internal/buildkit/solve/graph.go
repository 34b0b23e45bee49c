package solve

import (
	"context"
	"errors"
	"strings"

	bk "github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
)

// Marshal returns the definition of a state.
func Marshal(ctx context.Context, state bk.State, noCache bool) (*bk.Definition, error) {
	// Vertices that name no platform would take this machine's, and the graph
	// must be the same everywhere.
	definition, err := state.Marshal(ctx, bk.LinuxAmd64)
	if err != nil {
		return nil, errors.Join(errors.New("the graph is invalid"), err)
	}
	for vertex, metadata := range definition.Metadata {
		metadata.IgnoreCache = noCache
		definition.Metadata[vertex] = metadata
	}
	return definition, nil
}

// role is what a vertex does in a build.
type role int

const (
	// outside is BuildKit's work around the graph, such as an export.
	outside role = iota
	// input is a transfer of files from the client.
	input
	// stage is a command that makes a layer of the image.
	stage
	// support is any other vertex of the graph.
	support
)

// roles is keyed by the digests under which BuildKit reports the vertices.
type roles map[digest.Digest]role

func (r roles) set(vertex string, to role) {
	r[digest.Digest(vertex)] = to
	// BuildKit renames a vertex that one build takes from the cache while another may not.
	r[digest.FromString(vertex+"-ignorecache")] = to
}

func (r roles) add(definition *bk.Definition) error {
	ops := map[string]*pb.Op{}
	var last *pb.Op
	for _, encoded := range definition.Def {
		last = &pb.Op{}
		if err := last.Unmarshal(encoded); err != nil {
			return err
		}
		vertex := digest.FromBytes(encoded).String()
		ops[vertex] = last
		if strings.HasPrefix(last.GetSource().GetIdentifier(), "local://") {
			r.set(vertex, input)
		} else {
			r.set(vertex, support)
		}
	}
	// The last op only points at the result.
	r.markStages(ops, last.GetInputs()...)
	return nil
}

// markStages follows file systems down through their layers.
func (r roles) markStages(ops map[string]*pb.Op, results ...*pb.Input) {
	for _, result := range results {
		op := ops[result.Digest]
		if op.GetMerge() != nil {
			r.markStages(ops, op.Inputs...)
		}
		for _, mount := range op.GetExec().GetMounts() {
			if mount.Output != result.Index {
				continue
			}
			r.set(result.Digest, stage)
			if mount.Input != int64(pb.Empty) {
				r.markStages(ops, op.Inputs[mount.Input])
			}
		}
	}
}
