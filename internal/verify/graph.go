package verify

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"boxbuild/llb"
	"boxbuild/pins"
)

// Graph builds a box's graph and checks it, as buildkitd would receive it,
// against the lock: it reads every pin and nothing else, each under its hash,
// and no step can reach out.
func Graph(ctx context.Context, box pins.Box) ([]Difference, error) {
	image, err := llb.Build(box, llb.Options{})
	if err != nil {
		return nil, err
	}
	return checkGraph(ctx, box, image)
}

// lockedHashes maps the hash of everything that a build reads to its pin.
func lockedHashes(box pins.Box) map[string]owner {
	all := map[string]owner{box.Opencode.SHA256: opencodeOwner}
	for _, deb := range append([]pins.Deb{box.Busybox}, box.Debs...) {
		all[deb.SHA256] = owner{KindApt, string(deb.Name)}
	}
	for _, wheel := range wheelsOf(box) {
		all[wheel.SHA256] = owner{KindPython, wheel.Name}
	}
	all[cmp.Or(box.Harness.Commit, box.Harness.SHA256)] = harnessOwner
	delete(all, "")
	return all
}

type graphCheck struct {
	box    pins.Box
	inputs map[string]llb.Input
	locked map[string]owner
	// checked has the hashes that a step which reads the file demands of it.
	checked     map[string]bool
	differences []Difference
}

func checkGraph(ctx context.Context, box pins.Box, image *llb.Image) ([]Difference, error) {
	vertices, err := marshal(ctx, image)
	if err != nil {
		return nil, err
	}
	g := &graphCheck{box: box, inputs: map[string]llb.Input{}, locked: lockedHashes(box), checked: map[string]bool{}}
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
		if _, ok := g.locked[hashIn(file)]; !ok {
			g.fault(v, "files of the lock", file.Name)
		}
	}
}

// hashIn returns the hash in a name of the form NAME.HASH.KIND.
func hashIn(file llb.File) string {
	parts := strings.Split(file.Name, ".")
	return parts[max(len(parts)-2, 0)]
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
		for _, file := range input.written() {
			sums = append(sums, file.Data...)
		}
	}
	for _, input := range v.inputs {
		for _, file := range g.inputs[input.GetSource().GetIdentifier()].Files {
			hash := hashIn(file)
			// A harness's step is given the commit to check, in place of a checksum.
			if bytes.Contains(sums, []byte(hash+"  "+file.Name+"\n")) || slices.Contains(exec.Meta.Args, hash) {
				g.checked[hash] = true
			}
		}
	}
}
