// Package personal is the user's own file, $XDG_CONFIG_HOME/boxbuild/config.toml: its format, the
// files that it shares with boxes, and the commands that give secrets. Package settings merges its [run].
//
// The file needs no approval and can name commands for the host, so no box may be able to write it.
package personal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
	"boxbuild/internal/tomlfile"
)

const (
	// version is that of the format. A file that names none has version 1.
	version    = 1
	maxSize    = 256 << 10
	maxEntries = 200
)

// Keys are those of the file, but for [run].
type Keys struct {
	Version      *int64            `toml:"version" example:"1"`
	Share        []string          `toml:"share" example:"[\"~/.claude/CLAUDE.md\", \"~/.bashrc\"]"`
	SharedLogins bool              `toml:"shared-logins" example:"true"`
	Secrets      map[string]Secret `toml:"secrets" example:"{ hosts = [\"api.example.com\"] }"`
}

// Secret is a table of [secrets].
type Secret struct {
	Hosts   []string `toml:"hosts" example:"[\"api.github.com\"]"`
	Command []string `toml:"command" example:"[\"gh\", \"auth\", \"token\"]"`
}

// A File is the personal file as it was at one moment. One that does not exist sets nothing.
type File struct {
	Path   string
	Exists bool
	Keys
	// Run has the type that [ReadWithRun] was given.
	Run reflect.Value
	tomlfile.Document
}

// Path is where the file is, or would be. It is "" for a user with no home folder.
func Path() string {
	dir, err := dirs.Config()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "config.toml")
}

// Read reads the file at path, and does not check the keys of its [run].
func Read(path string) (File, error) { return ReadWithRun(path, reflect.TypeFor[map[string]any]()) }

// ReadWithRun decodes [run] into a value of the type run.
func ReadWithRun(path string, run reflect.Type) (File, error) {
	f := File{Path: path}
	info, err := os.Stat(path)
	// A service's account often has the HOME of another, which it cannot enter.
	if files.Absent(err) || errors.Is(err, os.ErrPermission) {
		if files.Exists(path) {
			return f, fmt.Errorf("%s is a link that leads to no file; correct it, or remove it", path)
		}
		return f, nil
	} else if err == nil && !info.Mode().IsRegular() {
		return f, fmt.Errorf("%s %w", path, files.ErrNotRegular)
	}
	if err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 && info.Mode()&0o222 != 0 {
		return f, fmt.Errorf("%s has another hard link, through which a box might write it; make it a copy or a symlink", path)
	}
	text, err := files.ReadText(path, maxSize)
	if err != nil {
		return f, err
	}
	fields := slices.Collect(reflect.TypeFor[Keys]().Fields())
	format := tomlfile.Format{
		Type:          reflect.StructOf(append(fields, reflect.StructField{Name: "Run", Type: run, Tag: `toml:"run"`})),
		Elsewhere:     teamKey,
		AfterConflict: "try again",
	}
	var decoded reflect.Value
	f.Document, decoded, err = format.Decode(path, text)
	// A newer file may well have keys that this version does not know.
	if newer := versionOf(text); newer != version {
		return f, f.At(tomlfile.Key{"version"}, fmt.Errorf("the file has version %d, and this boxbuild reads version %d; upgrade boxbuild, or correct the number", newer, version))
	} else if err != nil {
		return f, err
	}
	for i := range fields {
		reflect.ValueOf(&f.Keys).Elem().Field(i).Set(decoded.Field(i))
	}
	f.Exists, f.Run = true, decoded.FieldByName("Run")
	return f, f.check()
}

func versionOf(text string) int64 {
	file := struct{ Version int64 }{version}
	if files.DecodeTOML(text, &file) != nil {
		return version // The decoder says more.
	}
	return file.Version
}

func (f File) check() error {
	if len(f.Share) > maxEntries {
		return f.At(tomlfile.Key{"share"}, fmt.Errorf("share is over the limit of %d entries; name the folders that hold them", maxEntries))
	}
	for _, entry := range f.Share {
		name, inHome := strings.CutPrefix(entry, "~/")
		var err error
		switch {
		case !inHome || !filepath.IsLocal(name) || path.Clean(name) == "." || strings.ContainsFunc(name, unicode.IsControl):
			err = fmt.Errorf(`cannot share %.200q; name a file or folder inside your home folder, such as "~/.bashrc"`, entry)
		case strings.ContainsAny(name, "*?"):
			err = fmt.Errorf("cannot share %.200q; name each file or its folder, with no pattern", entry)
		}
		if err != nil {
			return f.At(tomlfile.Key{"share", entry}, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Secrets)) {
		if err := checkCommand(f.Secrets[name].Command); err != nil {
			return f.At(tomlfile.Key{"secrets", name, "command"}, err)
		}
	}
	return nil
}

// OwnKey explains a key of boxbuild.toml that only the personal file can have, or returns nil.
func OwnKey(key tomlfile.Key) error {
	switch last := key[len(key)-1]; {
	case len(key) == 3 && key[0] == "secrets" && last == "command":
		return fmt.Errorf("a project cannot run a command on your machine; move command, with the secret's hosts, to your own %s", Path())
	case len(key) <= 2 && (last == "share" || last == "shared-logins"):
		return fmt.Errorf("%s is a personal setting; move it to your own %s", last, Path())
	}
	return nil
}

func teamKey(key tomlfile.Key) error {
	if len(key) == 1 && slices.Contains([]string{"base", "agent", "harness", "packages", "files", "env", "services", "setup", "image"}, key[0]) {
		return fmt.Errorf("%s belongs in a project's boxbuild.toml, since the personal file never changes what a box holds; move it there", key[0])
	}
	return nil
}
