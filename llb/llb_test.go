package llb_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	bk "github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/llb"
	"boxbuild/pins"
)

var otherHash = strings.Repeat("ab", 32)

type vertex struct {
	*pb.Op
	name string
}

func lookup(t *testing.T, platform pins.Platform) pins.Box {
	box, err := pins.Lookup(pins.DefaultBox, platform)
	require.NoError(t, err)
	return box
}

func marshal(t *testing.T, box pins.Box) (*llb.Image, map[digest.Digest]vertex) {
	image, err := llb.Build(box, llb.Options{})
	require.NoError(t, err)
	definition, err := image.State.Marshal(t.Context(), bk.LinuxAmd64)
	require.NoError(t, err)
	vertices := map[digest.Digest]vertex{}
	for _, encoded := range definition.Def {
		op, id := new(pb.Op), digest.FromBytes(encoded)
		require.NoError(t, op.UnmarshalVT(encoded))
		if op.Op != nil {
			vertices[id] = vertex{op, definition.Metadata[id].Description["llb.customname"]}
		}
	}
	return image, vertices
}

func TestTheGraphIsHermeticAndPinned(t *testing.T) {
	for _, platform := range pins.Platforms() {
		box := lookup(t, platform)
		image, vertices := marshal(t, box)

		var sources, served []string
		var written strings.Builder
		for _, v := range vertices {
			assert.Regexp(t, `^[a-z]+: \S`, v.name)
			if exec := v.GetExec(); exec != nil {
				assert.Equal(t, pb.NetMode_NONE, exec.Network, v.name)
				assert.Equal(t, pb.SecurityMode_SANDBOX, exec.Security, v.name)
				assert.Equal(t, string(platform), v.Platform.OS+"/"+v.Platform.Architecture, v.name)
				for _, mount := range exec.Mounts {
					assert.Contains(t, []pb.MountType{pb.MountType_BIND, pb.MountType_TMPFS}, mount.MountType, v.name)
				}
				written.WriteString(strings.Join(exec.Meta.Args, " "))
			}
			if source := v.GetSource(); source != nil {
				sources = append(sources, source.Identifier)
			}
			for _, action := range v.GetFile().GetActions() {
				written.Write(action.GetMkfile().GetData())
			}
		}
		for _, input := range image.Inputs {
			served = append(served, "local://"+input.Name)
		}
		assert.ElementsMatch(t, served, sources, "there is no source but the client's files")

		hashes := []string{box.Busybox.SHA256, box.Pip.SHA256, box.Opencode.SHA256, box.Harness.Commit}
		for _, deb := range box.Debs {
			hashes = append(hashes, deb.SHA256)
		}
		for _, wheel := range slices.Concat(box.Devtools, box.Stacks[0].Wheels, box.Stacks[1].Wheels) {
			hashes = append(hashes, wheel.SHA256)
		}
		for _, hash := range hashes {
			assert.True(t, strings.Contains(written.String(), hash), "%s is not written into the graph", hash)
		}
		assert.NotContains(t, written.String(), box.Harness.Repository)
	}
}

func TestEqualPinsGiveAnEqualGraph(t *testing.T) {
	first, a := marshal(t, lookup(t, pins.AMD64))
	second, b := marshal(t, lookup(t, pins.AMD64))
	for id, v := range a {
		assert.Contains(t, b, id, v.name)
	}
	assert.Equal(t, first.Config, second.Config)
}

func TestABumpRedoesOneBranch(t *testing.T) {
	wheel := func(name string) func(*pins.Box) {
		return func(b *pins.Box) {
			b.Devtools[slices.IndexFunc(b.Devtools, func(w pins.Wheel) bool { return w.Name == name })].SHA256 = otherHash
		}
	}
	for name, c := range map[string]struct {
		bump   func(*pins.Box)
		redone []string
	}{
		"opencode":      {func(b *pins.Box) { b.Opencode.SHA256 = otherHash }, []string{"harness: run", "opencode: check", "opencode: unpack"}},
		"harness":       {func(b *pins.Box) { b.Harness.Commit = otherHash[:40] }, []string{"harness: run"}},
		"a large wheel": {wheel("mypy"), []string{"devtools: install mypy"}},
		"a small wheel": {wheel("pytest"), []string{"small wheels"}},
		"a stack":       {func(b *pins.Box) { b.Stacks[0].Wheels[0].SHA256 = otherHash }, []string{"user: lay out"}},
		"an added package": {
			func(b *pins.Box) {
				b.Debs = append(b.Debs, pins.Deb{Name: "tree", Stage: pins.StageAdded, SHA256: otherHash})
			},
			[]string{"added packages", "added packages"},
		},
		"where things come from": {func(b *pins.Box) {
			b.Harness.Repository = "https://git.example/harness"
			for i := range b.Debs {
				b.Debs[i].Snapshot = "20300101T000000Z"
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			box := lookup(t, pins.AMD64)
			_, before := marshal(t, box)
			c.bump(&box)
			_, after := marshal(t, box)
			var redone []string
			for id, v := range after {
				if _, kept := before[id]; !kept && v.GetExec() != nil {
					redone = append(redone, v.name)
				}
			}
			slices.Sort(redone)
			require.Len(t, redone, len(c.redone), "%q", redone)
			for i := range redone {
				assert.Contains(t, redone[i], c.redone[i])
			}
		})
	}
}

func TestLayersGoFromMostToLeastStable(t *testing.T) {
	image, _ := marshal(t, lookup(t, pins.AMD64))
	for _, entry := range image.Config.History {
		assert.Equal(t, image.Config.Created, entry.Created)
	}
	assert.Equal(t, []string{"mount", "apt", "devtools", "opencode", "apt", "user", "agent", "harness"}, kindsOf(image))
}

func kindsOf(image *llb.Image) (kinds []string) {
	for _, entry := range image.Config.History {
		kinds = append(kinds, strings.Trim(strings.Fields(entry.CreatedBy)[1], ":,"))
	}
	return slices.Compact(kinds)
}

func TestATeamsAptPackagesLieAboveWhatIsLarger(t *testing.T) {
	for size, want := range map[int64][]string{1: {"conda", "npm", "apt"}, 50: {"conda", "apt", "npm"}, 500: {"apt", "conda", "npm"}} {
		box := lookup(t, pins.AMD64)
		stock, _ := marshal(t, box)
		box.Debs = append(box.Debs, pins.Deb{Name: "tree", Stage: pins.StageAdded, Size: size, SHA256: otherHash})
		box.Conda.Packages = []pins.CondaPackage{{Name: "nodejs", File: "nodejs.conda", Size: 100, SHA256: otherHash}}
		box.NPM = []pins.NPMTool{{Name: "tool", Packages: []pins.NPMPackage{{Path: "tool", Size: 10, SHA256: otherHash}}}}
		image, _ := marshal(t, box)
		assert.Equal(t, want, kindsOf(image)[len(kindsOf(stock)):], size)
	}
}

func TestManyLargeToolsStayWithinAnEnginesLayers(t *testing.T) {
	box := lookup(t, pins.AMD64)
	for i := range 300 {
		box.Devtools = append(box.Devtools, pins.Wheel{Name: fmt.Sprint("tool", i), Size: 1 << 30, SHA256: otherHash})
	}
	image, _ := marshal(t, box)
	assert.Less(t, len(image.Config.History), 100)
}

func TestDriftBecomesALabel(t *testing.T) {
	pinned, _ := marshal(t, lookup(t, pins.AMD64))
	assert.NotContains(t, pinned.Config.Config.Labels, "boxbuild.drift")
	drifted, err := llb.Build(lookup(t, pins.AMD64), llb.Options{Drift: []string{"one", "two"}})
	require.NoError(t, err)
	assert.Equal(t, "one; two", drifted.Config.Config.Labels["boxbuild.drift"])
}

func TestWhatIsNotPinnedIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*pins.Box){
		"opencode has no full hash":       func(b *pins.Box) { b.Opencode.SHA256 = "" },
		"harness has no full hash":        func(b *pins.Box) { b.Harness.Commit = "2795f16" },
		"is not pinned by digest":         func(b *pins.Box) { b.Base = "ubuntu:24.04" },
		"has no locked apt packages":      func(b *pins.Box) { b.Debs = nil },
		`"a; b" is not a package's name`:  func(b *pins.Box) { b.Debs[0].Name = "a; b" },
		`has the unknown stage "weekly"`:  func(b *pins.Box) { b.Debs[0].Stage = "weekly" },
		`"../x" is not a stack's name`:    func(b *pins.Box) { b.Stacks[0].Name = "../x" },
		"libc6 is not among the packages": func(b *pins.Box) { b.Debs = b.Debs[:1] },
	} {
		box := lookup(t, pins.AMD64)
		spoil(&box)
		_, err := llb.Build(box, llb.Options{})
		assert.ErrorContains(t, err, want)
	}
}
