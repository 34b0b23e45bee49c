// Package apitest checks that the public packages document themselves: go doc cannot show the
// fields of an internal type, and a caller outside the module cannot name one.
package apitest

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	// These make go test run the check again when one of them changes.
	_ "boxbuild/build"
	_ "boxbuild/build/buildtest"
	_ "boxbuild/llb"
	_ "boxbuild/pins"
	_ "boxbuild/project"
	_ "boxbuild/runtime"
)

var public = []string{"boxbuild/build", "boxbuild/build/buildtest", "boxbuild/llb", "boxbuild/pins", "boxbuild/project", "boxbuild/runtime"}

func TestNoPublicNameExposesAnInternalType(t *testing.T) {
	packages := compiledPackages(t)
	for _, path := range public {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		assert.Empty(t, internalTypesIn(pkg), "declare these as types of %s", path)
	}
}

func TestEachWayToExposeAnInternalTypeIsFound(t *testing.T) {
	packages := compiledPackages(t)
	for declaration, found := range map[string]bool{
		"type T = history.Host":                              true,
		"type T history.Host":                                true,
		"type T struct{ F map[string][]*history.Host }":      true,
		"type T struct{ t }; type t struct{ history.Host }":  true,
		"type T interface{ M(chan history.Host) }":           true,
		"type T int; func (*T) M(func(history.Host)) {}":     true,
		"type g[E any] int; var V g[history.Host]":           true,
		"func F() (_ t) { return }; type t [1]history.Host":  true,
		"const C = history.KindRun":                          true,
		"const C = history.OtherHosts":                       false,
		"type T struct{ f history.Host; Next *T }":           false,
		"type T int; func (T) m(history.Host) {}; var V = 1": false,
	} {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, "", `package p; import "boxbuild/internal/box/history"; `+declaration, 0)
		require.NoError(t, err, declaration)
		pkg, err := (&types.Config{Importer: packages}).Check("boxbuild/p", positions, []*ast.File{file}, nil)
		require.NoError(t, err, declaration)
		assert.Equal(t, found, len(internalTypesIn(pkg)) > 0, declaration)
	}
}

// compiledPackages reads the compiler's export data, which is much faster than checking the sources.
func compiledPackages(t *testing.T) types.Importer {
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)
	list.Stderr = t.Output()
	output, err := list.Output()
	require.NoError(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// internalTypesIn returns a line for each internal type that a package's exported names lead to.
func internalTypesIn(pkg *types.Package) []string {
	f := finder{pkg: pkg, seen: map[*types.Named]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			f.visit(pkg.Name()+"."+name, object.Type())
		}
	}
	return f.found
}

type finder struct {
	pkg   *types.Package
	seen  map[*types.Named]bool
	found []string
}

func (f *finder) visit(path string, t types.Type) {
	switch t := t.(type) {
	case *types.Alias:
		if !f.report(path, t.Obj()) {
			f.visit(path, t.Rhs())
		}
	case *types.Named:
		f.visitNamed(path, t)
	case *types.Struct:
		for field := range t.Fields() {
			if (field.Exported() || field.Embedded()) && !f.report(path, field) {
				f.visit(path+"."+field.Name(), field.Type())
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			f.visit(path+"."+method.Name(), method.Type())
		}
	case *types.Signature:
		f.visit(path, t.Params())
		f.visit(path, t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			f.visit(path, v.Type())
		}
	case *types.Map:
		f.visit(path, t.Key())
		f.visit(path, t.Elem())
	case interface{ Elem() types.Type }:
		f.visit(path, t.Elem())
	}
}

func (f *finder) visitNamed(path string, t *types.Named) {
	for argument := range t.TypeArgs().Types() {
		f.visit(path, argument)
	}
	if f.report(path, t.Obj()) || t.Obj().Pkg() != f.pkg || f.seen[t] {
		return
	}
	f.seen[t] = true
	path = f.pkg.Name() + "." + t.Obj().Name()
	f.visit(path, t.Underlying())
	for method := range t.Methods() {
		if method.Exported() {
			f.visit(path+"."+method.Name(), method.Type())
		}
	}
}

// report records an object if an internal package declares it, and reports whether it did.
func (f *finder) report(path string, object types.Object) bool {
	internal := object.Pkg() != nil && strings.HasPrefix(object.Pkg().Path(), "boxbuild/internal/")
	if internal {
		f.found = append(f.found, path+" exposes "+object.Pkg().Path()+"."+object.Name())
	}
	return internal
}
