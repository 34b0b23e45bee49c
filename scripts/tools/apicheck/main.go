// Command apicheck lists what breaks a program written against one copy of a
// module when it is compiled against another.
//
//	apicheck OLD_DIR NEW_DIR
//
// It calls apidiff as a library because the apidiff command takes a type that
// has moved behind an alias for another type, and then compares no field of it.
package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apicheck OLD_DIR NEW_DIR")
		os.Exit(2)
	}
	broken, err := compare(os.Args[1], os.Args[2])
	if err == nil && len(broken) > 0 {
		err = fmt.Errorf("these changes break programs written against the release:\n  %s", strings.Join(broken, "\n  "))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func compare(oldDir, newDir string) (broken []string, err error) {
	released, err := loadPublic(oldDir)
	if err != nil {
		return nil, err
	}
	current, err := loadPublic(newDir)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(released)) {
		for _, name := range released[path].Types.Scope().Names() {
			adopt(released[path], name, isInternal)
			// A type may also have moved to a public package that is new.
			adopt(current[path], name, func(home string) bool {
				return released[home] == nil && strings.HasPrefix(home, released[path].Module.Path+"/")
			})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(released)) {
		if current[path] == nil {
			broken = append(broken, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(released[path].Types, current[path].Types).Changes {
			name, _, revalued := strings.Cut(change.Message, ": value changed ")
			if change.Compatible || revalued && isPin(released[path], name) {
				continue
			}
			broken = append(broken, path+": "+change.Message)
		}
	}
	return broken, nil
}

// loadPublic returns the packages that another module can import, by path.
func loadPublic(dir string) (map[string]*packages.Package, error) {
	config := &packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedFiles, Fset: token.NewFileSet()}
	all, err := packages.Load(config, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, pkg := range all {
		if pkg.Name != "main" && len(pkg.GoFiles) > 0 && !isInternal(pkg.PkgPath) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no public package", dir)
	}

	config.Mode |= packages.NeedTypes | packages.NeedModule
	loaded, err := packages.Load(config, paths...)
	public := map[string]*packages.Package{}
	for _, pkg := range loaded {
		public[pkg.PkgPath] = pkg
		for _, problem := range pkg.Errors {
			err = errors.Join(err, problem)
		}
	}
	return public, err
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// adopt makes the type behind an alias look declared in the alias's place, if
// its own package is hidden from the release's users.
func adopt(pkg *packages.Package, name string, hidden func(path string) bool) {
	if pkg == nil || !token.IsExported(name) {
		return
	}
	alias, ok := pkg.Types.Scope().Lookup(name).(*types.TypeName)
	if !ok {
		return
	}
	named, ok := types.Unalias(alias.Type()).(*types.Named)
	if !ok || named.Obj().Pkg() == nil || !hidden(named.Obj().Pkg().Path()) {
		return
	}
	// go/types has no way to move or rename a type, short of copying all that refers to it.
	for field, value := range map[string]any{"pkg": pkg.Types, "name": name} {
		target := reflect.ValueOf(named.Obj()).Elem().FieldByName(field)
		reflect.NewAt(target.Type(), target.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(value))
	}
}

// isPin tells a constant whose value moves with the pins, which is no promise.
func isPin(pkg *packages.Package, name string) bool {
	file := filepath.Base(pkg.Fset.Position(pkg.Types.Scope().Lookup(name).Pos()).Filename)
	return pkg.Name == "pins" && (file == "declaration.go" || strings.HasSuffix(file, "_lock.go"))
}
