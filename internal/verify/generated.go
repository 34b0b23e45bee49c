package verify

import (
	"archive/tar"
	"path"
	"regexp"
	"slices"
	"strings"
)

// generatedFiles names what the build writes into /opt/devtools beside the
// wheels' own files. It has no reference, but it must be there.
func (c *comparison) generatedFiles() {
	need := func(who owner, p string) {
		if c.generated[p] = who; c.image[p] == nil {
			c.report(who, p, "a generated file", nothing)
		}
	}
	for _, a := range c.artefacts {
		for _, name := range a.Commands {
			need(a.owner, path.Join(devtoolsDir, "bin", name))
		}
		for _, e := range a.Entries {
			if dir := path.Dir(e.Path); a.kind == KindPython && path.Dir(dir) == sitePackages(c.box) &&
				strings.HasSuffix(e.Path, ".dist-info/METADATA") {
				need(a.owner, dir+"/RECORD")
				c.generated[dir+"/INSTALLER"] = a.owner
			}
		}
	}
	venv := owner{KindBox, "venv"}
	need(venv, devtoolsDir+"/pyvenv.cfg")
	need(venv, devtoolsDir+"/bin/python3")
	for _, name := range []string{
		".gitignore", "lib64", "bin/python", "bin/python" + c.box.Python,
		"bin/activate", "bin/activate.csh", "bin/activate.fish", "bin/Activate.ps1",
	} {
		c.generated[devtoolsDir+"/"+name] = venv
	}
}

var bytecode = regexp.MustCompile(`^(.*)/__pycache__/([^/]+)\.cpython-\d+(?:\.opt-\d)?\.pyc$`)

// sourceOf returns the source of a bytecode file, or "".
func sourceOf(p string) string {
	if m := bytecode.FindStringSubmatch(p); m != nil {
		return m[1] + "/" + m[2] + ".py"
	}
	return ""
}

// closedFolders hold programs and libraries, and maintainer scripts put only
// links and bytecode there. Elsewhere they write whatever they like: caches,
// databases and configuration.
var closedFolders = []string{
	"/home", "/opt", "/usr/bin", "/usr/sbin", "/usr/libexec", "/usr/local", "/usr/share/boxbuild", "/workspace",
}

var (
	// closedPaths adds Python's module folders, shared libraries, and the
	// files that put code into every process or login shell.
	closedPaths = regexp.MustCompile(`^/usr/lib/python3[^/]*/|^/usr/lib(64)?/.*\.so(\.[0-9.]+)?$|^/etc/(ld\.so\.preload$|profile\.d/|ld\.so\.conf\.d/)`)
	// shadowing folders come early in PATH or are ours, so not even a link may be added.
	shadowing = []string{"/opt", "/usr/local/bin", "/usr/local/sbin", "/usr/local/libexec"}
)

// extraFiles goes through all that no pin claims.
func (c *comparison) extraFiles() {
	for p, e := range c.image {
		switch {
		case c.settled[p] || e.Type == tar.TypeDir:
		case c.fromBase(e) || e.Type == tar.TypeReg && c.displaced[e.content()]:
			c.pass(e)
		case c.mayBeGenerated(e):
			c.result.Uncompared++
		default:
			c.report(c.ownerOf(p), p, c.base[p].content(), e.content())
		}
	}
}

func (c *comparison) fromBase(e *entry) bool {
	wanted, found := contrast(c.base[e.Path], e)
	return wanted == found
}

func (c *comparison) mayBeGenerated(e *entry) bool {
	under := func(dirs []string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return within(e.Path, dir) })
	}
	pinned := func(p string) bool { return c.wanted[p] != nil || c.base[p] != nil }
	_, named := c.generated[e.Path]
	switch {
	case e.Type != tar.TypeSymlink && (e.Type != tar.TypeReg || e.Mode&0o6000 != 0 || e.Xattrs != ""):
		// A base image or a .deb may bring a device or a setuid file. A step does not.
		return false
	case named || within(e.Path, harnessInstalled) || pinned(sourceOf(e.Path)):
		return true
	case !under(closedFolders) && !closedPaths.MatchString(e.Path):
		return true
	case e.Type != tar.TypeSymlink || under(shadowing):
		return false
	}
	// Alternatives and ldconfig link to pinned files. The home folder links into the state volume.
	target := c.image.resolve(e.Path)
	return pinned(target) || c.image[target] != nil && c.image[target].Type == tar.TypeDir ||
		within(e.Path, "/home") && within(target, "/var/lib/box")
}
