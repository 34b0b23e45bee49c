package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
)

// These tests read the source, to keep every library's messages free of flags and of settings as text.

type source struct {
	positions *token.FileSet
	// files is by the path from the module's root.
	files map[string]*ast.File
}

func readSource(t *testing.T) source {
	s := source{token.NewFileSet(), map[string]*ast.File{}}
	t.Chdir("../..")
	for _, dir := range []string{"build", "internal", "llb", "pins", "project", "runtime"} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case d.IsDir() && (d.Name() == "testdata" || d.Name() == "testbox"):
				return fs.SkipDir
			case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.HasSuffix(path, "_lock.go"):
				s.files[path], err = parser.ParseFile(s.positions, path, nil, parser.SkipObjectResolution)
			}
			return err
		}))
	}
	return s
}

// publicFields has every field of a public struct, as TYPE.FIELD, and TYPE.FIELD.INNER for a struct without a name.
func (s source) publicFields() map[string]bool {
	fields := map[string]bool{}
	var add func(owner string, of ast.Expr)
	add = func(owner string, of ast.Expr) {
		if structure, ok := of.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					fields[owner+"."+name.Name] = name.IsExported()
					add(owner+"."+name.Name, field.Type)
				}
			}
		}
	}
	for _, file := range s.in("build", "project", "runtime") {
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.IsExported() {
				add(spec.Name.Name, spec.Type)
			}
		}
	}
	return fields
}

func (s source) in(dirs ...string) (files []*ast.File) {
	for path, file := range s.files {
		if slices.Contains(dirs, filepath.Dir(path)) {
			files = append(files, file)
		}
	}
	return files
}

// nodesOf is a slice, which keeps the walk out of the trace of a failure.
func nodesOf(root ast.Node) []ast.Node { return slices.Collect(ast.Preorder(root)) }

// callee returns PACKAGE.FUNCTION for a call of one.
func callee(node ast.Node) (name string, args []ast.Expr) {
	if call, ok := node.(*ast.CallExpr); ok {
		if function, ok := call.Fun.(*ast.SelectorExpr); ok {
			if pkg, ok := function.X.(*ast.Ident); ok {
				return pkg.Name + "." + function.Sel.Name, call.Args
			}
		}
	}
	return "", nil
}

func stringOf(node ast.Node) (string, bool) {
	literal, ok := node.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	text, err := strconv.Unquote(literal.Value)
	return text, err == nil
}

func allFlags() map[string]bool {
	flags := map[string]bool{}
	for _, cmd := range commandTree(newRootCommand(&app{})) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			flags["--"+flag.Name] = true
			if flag.Shorthand != "" {
				flags["-"+flag.Shorthand] = true
			}
		})
	}
	return flags
}

var (
	// quotedCommand starts with a program's name.
	quotedCommand = regexp.MustCompile("(^|[\\s(])('[a-z][^']*('|$)|`[a-z][^`]*(`|$))")
	// otherCommand is a command line of another program, or a message that ends in one.
	otherCommand = regexp.MustCompile(`\b(devcontainer up|git rebase|initdb|kubectl|npm install|podman machine|systemctl) .*`)
	longFlag     = regexp.MustCompile(`--[a-z][a-z-]*`)
	fieldAsText  = regexp.MustCompile(`\b[A-Z]\w+\.[A-Z]\w+`)
)

// notMessages are strings that name a flag or a setting, and rightly so.
var notMessages = map[string]string{
	"internal/box/gateway/refusal.go":      "--allow ",               // the log's format
	"internal/box/gitguard/credentials.go": `\b`,                     // patterns for other programs' arguments
	"internal/box/sandbox/gateway.go":      " --sandbox ",            // part of a command
	"runtime/plan_git.go":                  "boxbuild allow --save ", // a command whose arguments are quoted
	"project/approval.go":                  " --file ",               // part of a quoted command
	"internal/settings/merge.go":           "cannot ignore",          // about a field's name that a Go caller gave
}

// mistakesIn returns the flags and settings that a string names. One with no space is an argument or a key, and no message.
func mistakesIn(text string, flags, fields map[string]bool) (found []string) {
	if !strings.Contains(text, " ") {
		if field, _, assigned := strings.Cut(text, "="); assigned && fields[field] {
			return []string{field}
		}
		return nil
	}
	bare := otherCommand.ReplaceAllString(quotedCommand.ReplaceAllString(text, " "), "")
	found = append(longFlag.FindAllString(bare, -1), fieldAsText.FindAllString(text, -1)...)
	return slices.DeleteFunc(found, func(name string) bool { return !flags[name] && !fields[name] })
}

func TestNoLibraryNamesAFlagOrSpellsASetting(t *testing.T) {
	s := readSource(t)
	flags, fields := allFlags(), s.publicFields()
	require.Equal(t, []string{"--memory", "Limits.Memory"},
		mistakesIn("the box's limit: pass --memory, or Limits.Memory=8g, or run 'boxbuild run --clone x'; see `boxbuild image --push`", flags, fields))
	for path, file := range s.files {
		for _, node := range nodesOf(file) {
			text, ok := stringOf(node)
			if allowed, has := notMessages[path]; !ok || has && strings.Contains(text, allowed) {
				continue
			}
			known := flags
			if filepath.Dir(path) == "internal/cli" {
				known = nil
			}
			assert.Empty(t, mistakesIn(text, known, fields), "%s: give the message a fault.Field, or quote a whole command", s.positions.Position(node.Pos()))
		}
	}
}

// goOnly are settings that the command line cannot get wrong, and that need no flag.
var goOnly = []string{"Gateway.APIKey", "Gateway.Keys", "Network.PythonIndexes", "Options.GatewayProgram", "RunOptions.Dir"}

func TestEverySettingInAMessageIsAPublicFieldWithAFlag(t *testing.T) {
	s := readSource(t)
	flags, fields, used := allFlags(), s.publicFields(), map[string]bool{}
	for _, file := range s.files {
		for _, node := range nodesOf(file) {
			name, args := callee(node)
			at := s.positions.Position(node.Pos())
			if name == "fault.Field" {
				field, literal := stringOf(args[0])
				if !literal {
					continue
				}
				used[field] = true
				assert.True(t, fields[field], "%s: %s is no field of the public API", at, field)
				flag := asFlag(fault.Field(field))
				assert.True(t, flag != field || slices.Contains(goOnly, field), "%s: add %s to flagOf", at, field)
				assert.True(t, flags[flag] || !strings.HasPrefix(flag, "-"), "%s: no command has %s", at, flag)
			} else if strings.HasPrefix(name, "fmt.") {
				for _, inner := range nodesOf(node) {
					innerName, _ := callee(inner)
					assert.NotEqual(t, "fault.Field", innerName, "%s: %s turns the setting into text; use fault.Errorf or fault.Messagef", at, name)
				}
			}
		}
	}
	for field := range flagOf {
		assert.True(t, used[field], "no message names %s; take it out of flagOf", field)
	}
}

func TestEveryPublicKindOfErrorHasACode(t *testing.T) {
	s := readSource(t)
	coded := map[string]bool{}
	for node := range ast.Preorder(s.files["internal/cli/failure.go"]) {
		if name, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := name.X.(*ast.Ident); ok {
				coded[pkg.Name+"."+name.Sel.Name] = true
			}
		}
	}
	kinds := 0
	for _, file := range s.in("build", "project", "runtime") {
		for _, node := range nodesOf(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Err") {
				kinds++
				kind := file.Name.Name + "." + spec.Names[0].Name
				assert.True(t, coded[kind], "add %s to errorCodes", kind)
			}
		}
	}
	assert.Len(t, errorCodes, kinds)
}
