package verify

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/containerd/platforms"
	bk "github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/llb"
	"boxbuild/pins"
)

// What this package knows of the graph's shape.
const (
	rootfsMount    = "/.build/rootfs"
	dpkgConfigName = "dpkg.cfg"
	dpkgConfigPath = "/etc/dpkg/dpkg.cfg.d/boxbuild"
	stacksDir      = "/usr/share/boxbuild/stacks"
)

// A vertex is one operation of a graph, as buildkitd receives it.
type vertex struct {
	*pb.Op
	name   string
	inputs []*vertex
}

func marshal(ctx context.Context, image *llb.Image) ([]*vertex, error) {
	def, err := image.State.Marshal(ctx, bk.Platform(platforms.Normalize(image.Config.Platform)))
	if err != nil {
		return nil, err
	}
	var all []*vertex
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
		all, byDigest[id.String()] = append(all, v), v
	}
	return all, nil
}

// written lists the files whose content a vertex holds.
func (v *vertex) written() []*pb.FileActionMkFile {
	var all []*pb.FileActionMkFile
	for _, action := range v.GetFile().GetActions() {
		if file := action.GetMkfile(); file != nil {
			all = append(all, file)
		}
	}
	return all
}

// A recipe is what the graph itself says about an image. Reading boxbuild's own
// files from there spares a second list of them.
type recipe struct {
	config ocispec.ImageConfig
	// layers leaves out the base image's.
	layers int
	files  []entry
	filter filter
}

func readRecipe(ctx context.Context, box pins.Box) (*recipe, error) {
	image, err := llb.Build(box, llb.Options{})
	if err != nil {
		return nil, err
	}
	vertices, err := marshal(ctx, image)
	if err != nil {
		return nil, err
	}
	r := &recipe{config: image.Config.Config, layers: len(image.Config.History)}
	add := func(p string, file *pb.FileActionMkFile) {
		r.files = append(r.files, entry{Path: p, Type: tar.TypeReg, Mode: int64(file.Mode), SHA256: fmt.Sprintf("%x", sha256.Sum256(file.Data))})
	}
	var dpkgConfig *pb.FileActionMkFile
	for _, v := range vertices {
		for _, file := range v.written() {
			if path.Base(file.Path) == dpkgConfigName {
				dpkgConfig = file
			}
		}
		for _, mount := range v.GetExec().GetMounts() {
			if mount.Dest == rootfsMount && mount.Input >= 0 {
				for _, file := range v.inputs[mount.Input].written() {
					add(file.Path, file)
				}
			}
		}
	}
	if dpkgConfig == nil || len(r.files) == 0 {
		return nil, errors.New("the graph no longer has boxbuild's own files where internal/verify/recipe.go looks for them")
	}
	add(dpkgConfigPath, dpkgConfig)
	r.filter = parseFilter(string(dpkgConfig.Data))
	return r, nil
}

func (r *recipe) artefacts() []artefact {
	var all []artefact
	for _, e := range r.files {
		who := owner{KindBox, "boxbuild"}
		if path.Dir(e.Path) == stacksDir {
			who.pin = "stack " + strings.TrimSuffix(path.Base(e.Path), ".txt")
		}
		all = append(all, artefact{who, &listing{Entries: []entry{e}}})
	}
	return all
}
