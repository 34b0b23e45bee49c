package golock

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"boxbuild/internal/files"
	"boxbuild/pins"
)

// Checkout is a pins folder, and what its Go source says.
type Checkout struct {
	// Dir may be empty for a dry run, which then uses only the compiled pins.
	Dir      string
	Declared pins.Declaration
	Lock     pins.Lock
	// Source holds the files that Declared and Lock were compiled from.
	Source fs.FS
}

// Compiled returns the pins of this binary, to be written to dir.
func Compiled(dir string) Checkout {
	return Checkout{Dir: dir, Declared: pins.Declared(), Lock: pins.Locked(), Source: pins.Source()}
}

// FindDir returns the pins folder of the checkout that holds the folder start.
func FindDir(start string) (string, error) {
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "pins", declarationFile)); err == nil {
			return filepath.Join(dir, "pins"), nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("there is no boxbuild.toml here: run `boxbuild init` for a lock of your own to update. " +
				"The stock pins are Go source, so updating them needs a checkout of boxbuild: run this in one, or name its pins with `boxbuild pins update --dir FOLDER`")
		}
	}
}

// Verify refuses a folder that holds other pins than those compiled in. Relocking
// it would lock an old declaration, or undo someone else's update.
func (c Checkout) Verify() error {
	entries, err := fs.ReadDir(c.Source, ".")
	if err != nil {
		return err
	}
	for _, file := range entries {
		compiled, err := fs.ReadFile(c.Source, file.Name())
		if err != nil {
			return err
		}
		path := filepath.Join(c.Dir, file.Name())
		onDisk, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s is not boxbuild's pins folder: %w", c.Dir, err)
		}
		if !sameText(onDisk, compiled) {
			return fmt.Errorf("%s is not what this binary was compiled from: run `make pins`, which compiles the checkout's own pins first", path)
		}
	}
	return nil
}

// sameText ignores line endings, which git may convert in a checkout.
func sameText(a, b []byte) bool {
	textA, _ := files.Text(a)
	textB, _ := files.Text(b)
	return textA == textB
}

// Write stores a lock atomically, and returns the names of the files that changed.
func (c Checkout) Write(lock pins.Lock) ([]string, error) {
	changed, err := Render(lock)
	if err != nil {
		return nil, err
	}
	if changed[declarationFile], err = c.updatedDeclaration(lock.Declaration); err != nil {
		return nil, err
	}
	maps.DeleteFunc(changed, func(name string, content []byte) bool {
		old, err := fs.ReadFile(c.Source, name)
		return err == nil && sameText(old, content)
	})
	if len(changed) == 0 {
		return []string{}, nil
	}

	dir, err := filepath.Abs(c.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	// The folder itself is swapped, so the lock is on the one above.
	folder := flock.New(filepath.Dir(dir), flock.SetFlag(os.O_RDONLY))
	if err := folder.Lock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", c.Dir, err)
	}
	defer func() { _ = folder.Close() }()
	// Resolving takes a while, and the files may have been edited meanwhile.
	if err := c.Verify(); err != nil {
		return nil, err
	}
	if err := replaceAll(dir, changed); err != nil {
		return nil, fmt.Errorf("cannot write the locks: %w", err)
	}
	return slices.Sorted(maps.Keys(changed)), nil
}

// updatedDeclaration returns declaration.go with the versions that an update
// changed, and every other byte as it was.
func (c Checkout) updatedDeclaration(d pins.Declaration) (source []byte, err error) {
	source, err = fs.ReadFile(c.Source, declarationFile)
	if err == nil && d.Opencode != c.Declared.Opencode {
		source, err = setConstant(source, "opencodeVersion", string(d.Opencode))
	}
	if err == nil && d.Harness != c.Declared.Harness {
		source, err = setConstant(source, "harnessRef", string(d.Harness))
	}
	for name, was := range c.Declared.Boxes {
		if now := d.Boxes[name]; err == nil && (now.Base != was.Base || now.Snapshot != was.Snapshot) {
			source, err = setBase(source, was, now)
		}
	}
	for _, change := range rewritten(c.Declared, d) {
		if err == nil {
			source, err = setVersion(source, change[0], change[1].Version)
		}
	}
	return source, err
}

// rewritten pairs each Python requirement whose exact version a fix replaced with what it became.
func rewritten(old, next pins.Declaration) (pairs [][2]pins.Requirement) {
	requirements := func(d pins.Declaration) []pins.Requirement {
		all := slices.Concat(d.Devtools, d.Tools, []pins.Requirement{d.UV})
		for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
			all = append(all, d.Stacks[name]...)
		}
		return all
	}
	before, after := requirements(old.Canonical()), requirements(next.Canonical())
	for i := range min(len(before), len(after)) {
		if before[i].Name == after[i].Name && before[i].Version != after[i].Version {
			pairs = append(pairs, [2]pins.Requirement{before[i], after[i]})
		}
	}
	return pairs
}

// setVersion changes the first literal that has a requirement's name and version.
func setVersion(source []byte, r pins.Requirement, version string) ([]byte, error) {
	lack := fmt.Sprintf("no {Name: %q, Version: %q}", r.Name, r.Version)
	return setString(source, version, lack, func(node ast.Node) ast.Expr {
		if literal, ok := node.(*ast.CompositeLit); ok && fieldOf(literal, "Name", r.Name) != nil {
			return fieldOf(literal, "Version", r.Version)
		}
		return nil
	})
}

// setBase changes the first literal that has a box's base and snapshot.
func setBase(source []byte, was, now pins.Distribution) ([]byte, error) {
	find := func(snapshot, field, value string) func(ast.Node) ast.Expr {
		return func(node ast.Node) ast.Expr {
			if literal, ok := node.(*ast.CompositeLit); ok && fieldOf(literal, "Base", was.Base) != nil && fieldOf(literal, "Snapshot", snapshot) != nil {
				return fieldOf(literal, field, value)
			}
			return nil
		}
	}
	lack := fmt.Sprintf("no {Base: %q, Snapshot: %q}", was.Base, was.Snapshot)
	source, err := setString(source, now.Snapshot, lack, find(was.Snapshot, "Snapshot", was.Snapshot))
	if err != nil {
		return nil, err
	}
	return setString(source, now.Base, lack, find(now.Snapshot, "Base", was.Base))
}

// fieldOf returns the value of a literal's field, if it is this string.
func fieldOf(literal *ast.CompositeLit, field, value string) ast.Expr {
	for _, element := range literal.Elts {
		pair, ok := element.(*ast.KeyValueExpr)
		if !ok {
			continue
		}
		key, _ := pair.Key.(*ast.Ident)
		text, _ := pair.Value.(*ast.BasicLit)
		if key != nil && key.Name == field && text != nil && text.Value == strconv.Quote(value) {
			return text
		}
	}
	return nil
}

func setConstant(source []byte, name, value string) ([]byte, error) {
	return setString(source, value, "no constant "+name, func(node ast.Node) ast.Expr {
		if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == name && len(spec.Values) == 1 {
			return spec.Values[0]
		}
		return nil
	})
}

// setString replaces the first expression that find returns. lack says what the file has if there is none.
func setString(source []byte, value, lack string, find func(ast.Node) ast.Expr) ([]byte, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, declarationFile, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for node := range ast.Preorder(file) {
		if found := find(node); found != nil {
			start, end := positions.Position(found.Pos()).Offset, positions.Position(found.End()).Offset
			return slices.Concat(source[:start], []byte(strconv.QuoteToASCII(value)), source[end:]), nil
		}
	}
	return nil, fmt.Errorf("pins/%s has %s: set the pin to %s by hand, and run `make pins`", declarationFile, lack, value)
}
