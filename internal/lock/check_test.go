package lock

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/lock/golock"
	"boxbuild/pins"
)

// tree is the real pins, ready to be damaged.
type tree struct {
	declared pins.Declaration
	lock     pins.Lock
	// box is the default box on arm64, so that a fault there alone must be found.
	box *pins.Box
}

func (tr *tree) deb(name pins.AptPackage) *pins.Deb {
	return &tr.box.Debs[slices.IndexFunc(tr.box.Debs, func(d pins.Deb) bool { return d.Name == name })]
}

func (tr *tree) dropDeb(name pins.AptPackage) {
	tr.box.Debs = slices.DeleteFunc(tr.box.Debs, func(d pins.Deb) bool { return d.Name == name })
}

func (tr *tree) tool(name string) *pins.Wheel {
	return &tr.box.Devtools[slices.IndexFunc(tr.box.Devtools, func(w pins.Wheel) bool { return w.Name == name })]
}

func (tr *tree) dropTool(name string) {
	tr.box.Devtools = slices.DeleteFunc(tr.box.Devtools, func(w pins.Wheel) bool { return w.Name == name })
}

func realTree() *tree {
	tr := &tree{declared: pins.Declared(), lock: pins.Locked()}
	tr.box = &tr.lock.Boxes[slices.IndexFunc(tr.lock.Boxes, func(b pins.Box) bool { return b.Name == pins.DefaultBox && b.Platform == pins.ARM64 })]
	return tr
}

func (tr *tree) files(t *testing.T) fstest.MapFS {
	rendered, err := golock.Render(tr.lock)
	require.NoError(t, err)
	files := fstest.MapFS{}
	for name, data := range rendered {
		files[name] = &fstest.MapFile{Data: data}
	}
	return files
}

func assertNames(t *testing.T, problems []kind.Problem, pin, text string) {
	t.Helper()
	assert.True(t, slices.ContainsFunc(problems, func(p kind.Problem) bool { return p.Pin == pin && strings.Contains(p.String(), text) }),
		"no problem of %s says %q: %v", pin, text, problems)
}

func TestEachDisagreementNamesItsPin(t *testing.T) {
	tr := realTree()
	// The seals stay whole, so they give nothing away.
	files := tr.files(t)
	require.Empty(t, checkAll(tr.declared, tr.lock, files))
	daily, required := pins.StageDaily, pins.StageRequired
	without := func(list []pins.AptPackage, name pins.AptPackage) []pins.AptPackage {
		return slices.DeleteFunc(list, func(n pins.AptPackage) bool { return n == name })
	}
	for _, c := range []struct {
		name, pin, text string
		plant           func(*tree)
	}{
		{"package added", "never-locked", "no lock", func(tr *tree) { tr.declared.Apt[daily] = append(tr.declared.Apt[daily], "never-locked") }},
		{"dependency declared", "libc6", "no lock", func(tr *tree) { tr.declared.Apt[daily] = append(tr.declared.Apt[daily], "libc6") }},
		{"package removed", "make", "wanted nothing", func(tr *tree) { tr.declared.Apt[required] = without(tr.declared.Apt[required], "make") }},
		{"package moved", "git", "wanted git in stage daily", func(tr *tree) {
			tr.declared.Apt[daily], tr.declared.Apt[required] = append(tr.declared.Apt[daily], "git"), without(tr.declared.Apt[required], "git")
		}},
		{"tool added", "no-such-tool", "no lock", func(tr *tree) {
			tr.declared.Devtools = append(tr.declared.Devtools, pins.Requirement{Name: "No_Such.Tool"})
		}},
		{"tools removed", "ruff", "wanted nothing", func(tr *tree) { tr.declared.Devtools = nil }},
		{"version changed", "numpy", "numpy==0.1", func(tr *tree) { tr.declared.Stacks["ml"] = []pins.Requirement{{Name: "numpy", Version: "0.1"}} }},
		{"opencode declared", "OPENCODE_VERSION", "0.0.1", func(tr *tree) { tr.declared.Opencode = "0.0.1" }},
		{"harness declared", "HARNESS_REF", "0000000", func(tr *tree) { tr.declared.Harness = "0000000" }},
		{"Python changed", "box debian-13", "Python 3.99", func(tr *tree) { tr.declared.Boxes[pins.DefaultBox] = pins.Distribution{Python: "3.99"} }},

		{"requested .deb missing", "git", "found nothing on debian-13/arm64", func(tr *tree) { tr.dropDeb("git") }},
		{"hole", "libc6", ", for bash", func(tr *tree) { tr.dropDeb("libc6") }},
		{"dependency too old", "libc6", ">=", func(tr *tree) { tr.deb("libc6").Version = "1" }},
		{"dependency too late", "libc6", "in that stage or an earlier one", func(tr *tree) { tr.deb("libc6").Stage = daily }},
		{"stray .deb", "stray", "no package needs", func(tr *tree) {
			stray := *tr.deb("git")
			stray.Name = "stray"
			tr.box.Debs = append(tr.box.Debs, stray)
		}},
		{"one .deb twice", "git", "several", func(tr *tree) { tr.box.Debs = append(tr.box.Debs, *tr.deb("git")) }},
		{"wrong architecture", "git", "one for amd64", func(tr *tree) { tr.deb("git").Arch = "amd64" }},
		{"no hash", "git", "SHA-256", func(tr *tree) { tr.deb("git").SHA256 = "" }},
		{"no busybox", "busybox-static", "nothing", func(tr *tree) { tr.box.Busybox = pins.Deb{} }},
		{"no .debs", "box debian-13", "nothing", func(tr *tree) { tr.box.Debs = nil }},

		{"platform with no wheel", "ruff", "found nothing on debian-13/arm64", func(tr *tree) { tr.dropTool("ruff") }},
		{"freeze lacks a dependency", "pluggy", "for pytest", func(tr *tree) { tr.dropTool("pluggy") }},
		{"wheel of another platform", "ruff", "aarch64 with glibc", func(tr *tree) { *tr.tool("ruff") = toolOnAMD64(tr, "ruff") }},
		{"wheel of another version", "pytest", "a wheel of 0.1", func(tr *tree) { tr.tool("pytest").Version = "0.1" }},
		{"stray wheel", "execnet", "nothing in devtools needs", func(tr *tree) { tr.tool("pytest-xdist").Requires = nil }},
		{"no pip", "pip", "nothing", func(tr *tree) { tr.box.Pip = pins.Wheel{} }},
		{"exact version not locked", "pytest", "wanted 0.1", func(tr *tree) {
			tr.declared.Devtools = []pins.Requirement{{Name: "pytest", Version: "0.1"}}
			tr.lock.Declaration = tr.declared
		}},
		{"stacks clash", "numpy", "one version in all stacks", func(tr *tree) {
			tr.box.Stacks = append(tr.box.Stacks, pins.Stack{Name: "other", Wheels: []pins.Wheel{{Name: "numpy", Version: "0.1"}}})
		}},
		{"opencode locked", "OPENCODE_VERSION", "found 0.0.1", func(tr *tree) { tr.box.Opencode.Version = "0.0.1" }},
		{"opencode of another platform", "OPENCODE_VERSION", "found opencode-linux-x64", func(tr *tree) { tr.box.Opencode.Package = "opencode-linux-x64" }},
		{"commit abbreviated", "HARNESS_REF", "full id", func(tr *tree) { tr.box.Harness.Commit = tr.box.Harness.Commit[:7] }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			tr := realTree()
			c.plant(tr)
			assertNames(t, checkAll(tr.declared, tr.lock, files), c.pin, c.text)
		})
	}
}

func toolOnAMD64(tr *tree, name string) pins.Wheel {
	other := tree{box: &tr.lock.Boxes[0]}
	return *other.tool(name)
}

func TestEditsByHand(t *testing.T) {
	tr := realTree()
	whole := tr.files(t)
	for _, c := range []struct{ file, from, to, pin string }{
		{"apt_lock.go", `Name: "git", Version: "`, `Name: "git", Version: "9`, "git"},
		{"apt_lock.go", "package pins", "package pins // mine", "apt_lock.go"},
		{"python_lock.go", `Name: "numpy", Version: "`, `Name: "numpy", Version: "9`, "numpy"},
		{"opencode_lock.go", "Size: ", "Size: 1", "OPENCODE_VERSION"},
		{"harness_lock.go", `Commit: "`, `Commit: "0`, "HARNESS_REF"},
		{"declaration_lock.go", `"git",`, "", "declaration_lock.go"},
	} {
		files := maps.Clone(whole)
		files[c.file] = &fstest.MapFile{Data: []byte(strings.Replace(string(whole[c.file].Data), c.from, c.to, 1))}
		problems := checkAll(tr.declared, tr.lock, files)
		assert.Len(t, problems, 1)
		assertNames(t, problems, c.pin, "by hand")
	}
}
