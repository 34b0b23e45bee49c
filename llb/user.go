package llb

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/pins"
)

// rootFiles go into the image at their paths below rootfs/. A file is
// executable if it starts with "#!", since embedding keeps no modes.
//
//go:embed all:rootfs
var rootFiles embed.FS

// stray matches what editors and Python leave in a checkout. It must not change the image.
var stray = regexp.MustCompile(`/\.|/__pycache__/|~$`)

const stacksDir = "/usr/share/boxbuild/stacks"

// user is the layer of our scripts, the stacks' hashes and the home folder.
func (g *graph) user(core bk.State) bk.State {
	action := bk.Mkdir(stacksDir, 0o755, bk.WithParents(true))
	for _, stack := range g.box.Stacks {
		if !plainName.MatchString(stack.Name) {
			g.failf("%q is not a stack's name", stack.Name)
		}
		action = action.Mkfile(path.Join(stacksDir, stack.Name+".txt"), 0o644, requirements(stack))
	}
	err := fs.WalkDir(rootFiles, "rootfs", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || stray.MatchString(name) {
			return err
		}
		content, err := rootFiles.ReadFile(name)
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(content, []byte("#!")) {
			mode = 0o755
		}
		name = strings.TrimPrefix(name, "rootfs")
		action = action.Mkdir(path.Dir(name), 0o755, bk.WithParents(true)).Mkfile(name, mode, content)
		return err
	})
	if err != nil {
		g.failf("the box's own files: %w", err)
	}

	files := bk.Scratch().File(action, bk.WithCustomName("user: write the scripts and stacks"), bk.Platform(g.platform))
	return g.layer("user, scripts and stacks", g.apart(core, step{
		name:    "user: lay out the home folder",
		scripts: []string{"user.sh"},
		more:    []bk.RunOption{bk.AddMount("/.build/rootfs", files, bk.Readonly)},
	}))
}

// requirements is a stack as setup.sh and pip read it.
func requirements(stack pins.Stack) []byte {
	head, body := []byte("# requested:"), []byte("\n")
	for _, wheel := range stack.Wheels {
		if slices.Contains(stack.Requested, wheel.Name) {
			head = fmt.Appendf(head, " %s==%s", wheel.Name, wheel.Version)
		}
		body = fmt.Appendf(body, "%s==%s --hash=sha256:%s\n", wheel.Name, wheel.Version, wheel.SHA256)
	}
	return append(head, body...)
}
