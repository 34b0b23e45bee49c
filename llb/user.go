package llb

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
	"boxbuild/pins"
)

// rootFiles go into the image at their paths below rootfs/. A file is
// executable if it starts with "#!", since embedding keeps no modes.
//
//go:embed all:rootfs
var rootFiles embed.FS

// ignoredFile matches what editors and Python leave in a checkout. It must not change the image.
var ignoredFile = regexp.MustCompile(`/\.|/__pycache__/|~$`)

// user is the layer of our scripts, the stacks' hashes and the home folder.
func (g *graph) user(core bk.State) bk.State {
	action := bk.Mkdir(contract.Stacks, 0o755, bk.WithParents(true))
	write := func(file Own) {
		g.own(file)
		action = action.Mkdir(path.Dir(file.Path), 0o755, bk.WithParents(true)).Mkfile(file.Path, file.Mode, file.Data)
	}
	for _, stack := range g.box.Stacks {
		if !plainName.MatchString(stack.Name) {
			g.failf("%q is not a stack's name", stack.Name)
		}
		write(Own{Path: path.Join(contract.Stacks, stack.Name+".txt"), Part: "stack " + stack.Name, Mode: 0o644, Data: requirements(stack)})
	}
	write(needs(contract.Devtools, g.box.Devtools))
	system := agent.Default.Settings.System
	for _, name := range slices.Sorted(maps.Keys(system)) {
		write(Own{Path: name, Mode: 0o644, Data: []byte(system[name])})
	}
	err := fs.WalkDir(rootFiles, "rootfs", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || ignoredFile.MatchString(name) {
			return err
		}
		content, err := rootFiles.ReadFile(name)
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(content, []byte("#!")) {
			mode = 0o755
		}
		write(Own{Path: strings.TrimPrefix(name, "rootfs"), Mode: mode, Data: content})
		return err
	})
	if err != nil {
		g.failf("the box's own files: %w", err)
	}

	rootfs := bk.Scratch().File(action, bk.WithCustomName("user: write the scripts and stacks"), bk.Platform(g.platform))
	return g.layer("user, scripts and stacks", g.runToScratch(core, step{
		name:    "user: lay out the home folder",
		scripts: []string{"user.sh"},
		args:    append([]string{fmt.Sprint(contract.Slots), g.sharedLinks()}, g.javaSecurityFolders()...),
		more:    []bk.RunOption{bk.AddMount("/.build/rootfs", rootfs, bk.Readonly)},
	}))
}

// sharedLinks lists the links behind which a read-only home folder has room for a user's own files.
func (g *graph) sharedLinks() string {
	var links []string
	for _, name := range contract.SharedNames {
		paths := []string{contract.Home + "/" + name}
		if slices.Contains(g.homeFiles(), name) {
			continue
		} else if name == contract.LinkedAlways {
			paths = append(paths, contract.InHomeSource(paths[0]))
		}
		for _, link := range paths {
			g.own(Own{Path: link, Link: contract.SharedLink(name)})
			links = append(links, link+"="+contract.SharedLink(name))
		}
	}
	return strings.Join(links, " ")
}

// homeFiles are the names that have no such link, since a team's files are there.
func (g *graph) homeFiles() []string {
	return slices.DeleteFunc(slices.Clone(contract.SharedNames), func(name string) bool {
		return !slices.ContainsFunc(g.box.Files, func(f pins.File) bool { return files.Nested(f.Dest, contract.Home+"/"+name) })
	})
}

// gitLibrary is the layer of what /usr/local/bin/git preloads. A box
// that is declared in Go without gcc has no such layer.
func (g *graph) gitLibrary(core bk.State) []bk.State {
	if !slices.ContainsFunc(g.stage(pins.StageRequired), func(deb pins.Deb) bool { return deb.Name == "gcc" }) {
		return nil
	}
	g.own(Own{Path: contract.GitLibrary})
	return []bk.State{g.layer("user: git's library", g.runToScratch(core, step{
		name:    "user: compile git's library",
		scripts: []string{"git_library.sh", "git.h", "git_start.c", "git_redirect.c", "git_mounts.c", "git_hooks.c"},
		args:    []string{contract.GitLibrary},
		more:    []bk.RunOption{bk.ReadonlyRootFS()},
	}))}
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
