package npm

// No install script is run. This file reads the tarballs of a tool that has some, to do what
// the usual script does, or else to refuse a tool that would not work.

import (
	"archive/tar"
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// maxScript is how much of a file is searched for a download.
const maxScript = 1 << 20

var (
	scriptName      = text.Regexp(`(^package\.json|\.([cm]?js|sh))$`)
	releaseDownload = text.Regexp(`/releases/(latest/)?download/`)
)

// contents is what a tarball has.
type contents struct {
	// native has the programs and libraries for Linux, and scripts the files that start with "#!".
	native, scripts []string
	// addon is set if it has the sources of a Node addon.
	addon bool
	// downloads is set if its code names the files of a release on GitHub or the like.
	downloads bool
}

func readContents(tarball io.Reader) (c contents, err error) {
	err = files.WalkTar(tarball, listing.MaxBytes, func(h *tar.Header, content io.Reader) error {
		name, ok := unpackedName(h.Name)
		if !ok || h.Typeflag != tar.TypeReg {
			return nil
		}
		r := bufio.NewReader(content)
		switch start, _ := r.Peek(len(elf.ELFMAG)); {
		case string(start) == elf.ELFMAG:
			c.native = append(c.native, name)
			return nil
		case bytes.HasPrefix(start, []byte("#!")):
			c.scripts = append(c.scripts, name)
		}
		c.addon = c.addon || name == "binding.gyp"
		if !scriptName().MatchString(name) || h.Size > maxScript || c.downloads {
			return nil
		}
		text, err := io.ReadAll(r)
		c.downloads = releaseDownload().Match(text)
		return err
	})
	return c, err
}

// runs reports whether a command's file is a program. A script that is named as
// Windows names a binary only holds the place of one.
func (c contents) runs(file string) bool {
	return slices.Contains(c.native, file) || slices.Contains(c.scripts, file) && path.Ext(file) != ".exe"
}

// An inspection is of one tool on one platform.
type inspection struct {
	tree tree
	tool *pins.NPMTool
	read func(pins.NPMPackage) (contents, error)
}

// needsScript says why a tool cannot do without an install script.
type needsScript string

func (n needsScript) Error() string { return string(n) }

// replaceScripts fills in the tool's Programs. It fails with a needsScript if that is not enough.
func (in inspection) replaceScripts() error {
	required := in.tree.required(modules + in.tool.Name)
	for _, p := range slices.Clone(in.tool.Packages) {
		if !p.SkipsScript || !required[modules+p.Path] {
			continue
		}
		c, err := in.read(p)
		if err != nil {
			return err
		}
		builds, isTool := in.platformBuilds(p), p.Path == in.tool.Name
		switch prebuilt := len(c.native)+len(builds) > 0; {
		case c.addon && !prebuilt:
			return needsScript(id(p) + " compiles an addon")
		case c.downloads && isTool && !prebuilt:
			return needsScript(id(p) + " downloads its program")
		case isTool:
			if err := in.findPrograms(p, c, builds); err != nil {
				return err
			}
		}
	}
	return nil
}

// platformBuilds returns the dependencies of a package that are for some processors only.
func (in inspection) platformBuilds(of pins.NPMPackage) []pins.NPMPackage {
	return slices.DeleteFunc(slices.Clone(in.tool.Packages), func(p pins.NPMPackage) bool {
		return !slices.Contains(of.Requires, p.Path) || len(in.tree[modules+p.Path].CPU) == 0
	})
}

// findPrograms gives each command whose file is a placeholder the program of a platform's build.
func (in inspection) findPrograms(top pins.NPMPackage, own contents, builds []pins.NPMPackage) error {
	// One lock serves every processor, so a build that needs AVX2 gives way to its twin.
	spare := func(folder string) bool { return slices.Contains(top.Requires, folder+"-baseline") }
	builds = slices.DeleteFunc(builds, func(p pins.NPMPackage) bool { return spare(p.Path) })
	programs := map[string]string{}
	for _, command := range slices.Sorted(maps.Keys(in.tool.Commands)) {
		file := path.Clean(in.tool.Commands[command])
		if own.runs(file) || programs[file] != "" {
			continue
		}
		program, err := in.findProgram(builds, command, strings.TrimSuffix(path.Base(file), ".exe"), path.Base(top.Name))
		if err != nil {
			return err
		} else if program == "" {
			return needsScript(fmt.Sprintf("%s makes the command %.100q", id(top), command))
		}
		programs[file] = program
	}
	if len(programs) > 0 {
		in.tool.Programs = programs
		in.drop(spare)
	}
	return nil
}

func (in inspection) drop(spare func(folder string) bool) {
	in.tool.Packages = slices.DeleteFunc(in.tool.Packages, func(p pins.NPMPackage) bool { return spare(p.Path) })
	for i, p := range in.tool.Packages {
		in.tool.Packages[i].Requires = slices.DeleteFunc(slices.Clone(p.Requires), spare)
	}
}

// findProgram returns the path in the tree of a program with one of some names, or "".
func (in inspection) findProgram(builds []pins.NPMPackage, names ...string) (string, error) {
	for _, name := range names {
		for _, p := range builds {
			c, err := in.read(p)
			if err != nil {
				return "", err
			}
			if i := slices.IndexFunc(c.native, func(file string) bool { return path.Base(file) == name }); i >= 0 {
				return path.Join(p.Path, c.native[i]), nil
			}
		}
	}
	return "", nil
}
