package verify

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"boxbuild/llb"
	"boxbuild/pins"
)

// Graphs builds each locked box's graph and checks it, as buildkitd would receive
// it: it reads every pin and nothing else, each under its hash, and no step has
// a network. A difference that several boxes share is reported once.
func Graphs(ctx context.Context, boxes []pins.Box) (found []Difference, err error) {
	for _, box := range boxes {
		if len(box.Debs) == 0 || len(box.Gaps) > 0 {
			continue
		}
		image, err := llb.Build(box, llb.Options{})
		if err != nil {
			return nil, err
		}
		differences, err := checkGraph(ctx, box, image)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(differences, func(d Difference) bool { return slices.Contains(found, d) })...)
	}
	return found, nil
}

// A vertex is one operation of a graph, as buildkitd receives it.
type vertex struct {
	*pb.Op
	name   string
	inputs []*vertex
}

func marshal(ctx context.Context, image *llb.Image) (vertices []*vertex, err error) {
	def, err := image.State.Marshal(ctx, bk.LinuxAmd64)
	if err != nil {
		return nil, err
	}
	byDigest := map[string]*vertex{}
	// A definition lists each operation after its inputs.
	for _, data := range def.Def {
		id := digest.FromBytes(data)
		v := &vertex{Op: &pb.Op{}, name: def.Metadata[id].Description["llb.customname"]}
		if err := v.UnmarshalVT(data); err != nil {
			return nil, err
		}
		for _, input := range v.Inputs {
			v.inputs = append(v.inputs, byDigest[input.Digest])
		}
		vertices, byDigest[id.String()] = append(vertices, v), v
	}
	return vertices, nil
}

type graphCheck struct {
	box    pins.Box
	inputs map[string]llb.Input
	locked map[string]owner
	// checked has the hashes that are verified by a step which reads the file.
	checked     map[string]bool
	differences []Difference
}

func checkGraph(ctx context.Context, box pins.Box, image *llb.Image) ([]Difference, error) {
	vertices, err := marshal(ctx, image)
	if err != nil {
		return nil, err
	}
	g := &graphCheck{box: box, inputs: map[string]llb.Input{}, locked: map[string]owner{}, checked: map[string]bool{}}
	for _, a := range box.Downloads() {
		g.locked[a.Hash()] = ownerOf(a)
	}
	for _, input := range image.Inputs {
		g.inputs["local://"+input.Name] = input
	}
	for _, v := range vertices {
		switch {
		case v.GetSource() != nil:
			g.source(v)
		case v.GetExec() != nil:
			g.step(v)
		case v.GetBuild() != nil:
			g.fault(v, "no nested build", "a nested build")
		}
	}
	for hash, who := range g.locked {
		if !g.checked[hash] {
			g.differences = append(g.differences, who.differs("", "a step that reads it and checks "+hash, nothing))
		}
	}
	sortDifferences(g.differences)
	return g.differences, nil
}

func (g *graphCheck) fault(v *vertex, wanted, found string) {
	g.differences = append(g.differences, owner{KindBox, cmp.Or(v.name, "a step without a name")}.differs("", wanted, found))
}

func (g *graphCheck) source(v *vertex) {
	id := v.GetSource().Identifier
	_, baseDigest, hasBase := strings.Cut(g.box.Base, "@")
	input, isInput := g.inputs[id]
	if !isInput && (!hasBase || !strings.HasPrefix(id, "docker-image://") || !strings.HasSuffix(id, "@"+baseDigest)) {
		g.fault(v, "a pinned source", id)
	}
	for _, file := range input.Files {
		if _, ok := g.locked[file.Hash]; !ok {
			g.fault(v, "files of the lock", file.Name)
		}
	}
}

func (g *graphCheck) step(v *vertex) {
	exec := v.GetExec()
	if exec.Network != pb.NetMode_NONE {
		g.fault(v, "no network", "a network")
	}
	if exec.Security != pb.SecurityMode_SANDBOX {
		g.fault(v, "a sandbox", "full privileges")
	}
	if len(exec.Secretenv) > 0 {
		g.fault(v, "no secret", "a secret in its environment")
	}
	for _, mount := range exec.Mounts {
		if mount.MountType != pb.MountType_BIND && mount.MountType != pb.MountType_TMPFS {
			g.fault(v, "no state from outside the graph", "a "+strings.ToLower(mount.MountType.String())+" mount at "+mount.Dest)
		}
	}

	var sums []byte
	for _, input := range v.inputs {
		for _, action := range input.GetFile().GetActions() {
			sums = append(sums, action.GetMkfile().GetData()...)
		}
	}
	for _, input := range v.inputs {
		for _, file := range g.inputs[input.GetSource().GetIdentifier()].Files {
			hash, sum := file.Hash, file.Hash
			if file.Member != "" {
				// The client checks the archive, and the step what was taken out of it.
				sum = cmp.Or(file.SHA256, hash)
			}
			// A harness's step is given the commit to check, in place of a checksum.
			if bytes.Contains(sums, []byte(sum+"  "+file.Name+"\n")) || slices.Contains(exec.Meta.Args, hash) {
				g.checked[hash] = true
			}
		}
	}
}
