package detect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"

	"boxbuild/internal/files"
)

type language struct {
	conda string
	// sources go from the file that names one version to the one that allows many.
	sources []source
}

func languages(stockPython string) []language {
	asdf := func(version func(string) (string, bool), names ...string) source {
		return source{".tool-versions", toolVersion(names), version}
	}
	return []language{
		{"python", []source{
			{".python-version", firstWord, pythonVersion},
			asdf(pythonVersion, "python"),
			{"pyproject.toml", tomlKey("project", "requires-python"), pythonRange(stockPython, pep440Range)},
			{"pyproject.toml", tomlKey("tool", "poetry", "dependencies", "python"), pythonRange(stockPython, semverRange)},
		}},
		{"nodejs", []source{
			{".nvmrc", firstWord, nodeVersion},
			{".node-version", firstWord, nodeVersion},
			asdf(nodeVersion, "nodejs", "node"),
			{"package.json", nodeEngine, nodeRange},
		}},
		{"go", []source{
			asdf(numbers("go|v"), "golang", "go"),
			{"go.mod", goDirective("toolchain"), numbers("go")},
			{"go.mod", goDirective("go"), goSeries},
		}},
		{"rust", []source{
			{"rust-toolchain", rustChannel, rustVersion},
			{"rust-toolchain.toml", rustChannel, rustVersion},
			asdf(rustVersion, "rust"),
			{"Cargo.toml", func(string) (string, error) { return "stable", nil }, rustVersion},
		}},
		{"openjdk", []source{{".java-version", firstWord, javaVersion}, asdf(javaVersion, "java")}},
		{"ruby", []source{{".ruby-version", firstWord, numbers("ruby-")}, asdf(numbers("ruby-"), "ruby")}},
	}
}

func words(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}

// firstWord passes over comments, and the KEY=VALUE lines that nvm allows.
func firstWord(text string) (string, error) {
	for line := range strings.Lines(text) {
		if w := words(line); len(w) > 0 && !strings.Contains(w[0], "=") {
			// cmd.exe's echo keeps the quotes.
			return strings.Trim(w[0], `"'`), nil
		}
	}
	return "", nil
}

func toolVersion(names []string) func(string) (string, error) {
	return func(text string) (string, error) {
		for line := range strings.Lines(text) {
			for _, name := range names {
				if w := words(line); len(w) > 1 && w[0] == name {
					return w[1], nil
				}
			}
		}
		return "", nil
	}
}

func tomlKey(path ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if err := files.CheckTOML(text); err != nil {
			return "", err
		}
		var value any
		if err := toml.Unmarshal([]byte(text), &value); err != nil {
			if at, ok := errors.AsType[*toml.DecodeError](err); ok {
				line, _ := at.Position()
				err = fmt.Errorf("line %d: %w", line, err)
			}
			return "", err
		}
		return lookUp(value, path...)
	}
}

func lookUp(value any, path ...string) (string, error) {
	for _, key := range path {
		table, _ := value.(map[string]any)
		value = table[key]
	}
	wish, ok := value.(string)
	if !ok && value != nil {
		return "", fmt.Errorf("%s must be a string in quotes", strings.Join(path, "."))
	}
	return wish, nil
}

// nodeEngine takes a package.json that names no version to allow any.
func nodeEngine(text string) (string, error) {
	var manifest any
	if err := json.Unmarshal([]byte(text), &manifest); err != nil {
		if at, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+strings.Count(text[:at.Offset], "\n"), err)
		}
		return "", err
	}
	volta, _ := lookUp(manifest, "volta", "node")
	engine, err := lookUp(manifest, "engines", "node")
	return cmp.Or(volta, engine, "*"), err
}

// commentLine is kept from the parser, which copies a block's comments for each line in it.
var commentLine = regexp.MustCompile(`(?m)^[ \t]*//.*`)

// goDirective reads the syntax tree, since only the lax parser takes a later
// Go's directives, and it leaves the toolchain out of its result.
func goDirective(verb string) func(string) (string, error) {
	return func(text string) (string, error) {
		mod, err := modfile.ParseLax("go.mod", []byte(commentLine.ReplaceAllString(text, "")), nil)
		if all, ok := errors.AsType[modfile.ErrorList](err); ok && len(all) > 0 {
			err = &all[0]
		}
		if err != nil {
			return "", err
		}
		for _, statement := range mod.Syntax.Stmt {
			if line, ok := statement.(*modfile.Line); ok && len(line.Token) == 2 && line.Token[0] == verb && line.Token[1] != "default" {
				return line.Token[1], nil
			}
		}
		if verb == "go" {
			return "1.16", nil // what Go assumes
		}
		return "", nil
	}
}

// rustChannel reads both of rustup's forms: TOML, and a channel alone.
func rustChannel(text string) (string, error) {
	if strings.Contains(text, "=") {
		return tomlKey("toolchain", "channel")(text)
	}
	return firstWord(text)
}
