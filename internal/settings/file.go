package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/tomlfile"
	"boxbuild/runtime"
)

// RunType returns the struct that [run] decodes into. It has a field for each key, with
// the tags toml, example and doc.
func RunType() reflect.Type {
	var fields []reflect.StructField
	for _, s := range Table {
		if s.Key != "" {
			tag := fmt.Sprintf("toml:%q example:%q doc:%q", s.Key, s.Example, s.Doc)
			fields = append(fields, reflect.StructField{Name: strings.ReplaceAll(s.Field, ".", ""), Type: s.value.inFile, Tag: reflect.StructTag(tag)})
		}
	}
	return reflect.StructOf(fields)
}

// A File is the [run] of one project. The zero File sets nothing.
type File struct {
	// dir is the project's root.
	dir string
	// values has the keys that are set, as strings, numbers, booleans and lists of strings.
	values map[string]any
	// mounts have real paths, resolved once, so that what is approved is what is mounted.
	mounts []runtime.Mount
}

// A KeyError is a bad value in [run].
type KeyError struct {
	// Key is the key, followed by the entry of its list if only one is at fault.
	Key []string
	Err error
}

func (e *KeyError) Error() string { return e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// AtRunKey gives a [KeyError] its line in a file, and leaves other errors as they are.
func AtRunKey(doc tomlfile.Document, err error) error {
	if bad, ok := errors.AsType[*KeyError](err); ok {
		return doc.At(append(tomlfile.Key{"run"}, bad.Key...), bad.Err)
	}
	return err
}

func errorAt(err error, key ...string) error {
	if err == nil {
		return nil
	}
	return &KeyError{key, err}
}

// Read takes a value of [RunType] that was decoded from the file in dir. Its error is a [KeyError].
func Read(dir string, run reflect.Value) (File, error) {
	f := fileOf(dir, run)
	err := f.check()
	return f, err
}

func fileOf(dir string, run reflect.Value) File {
	f := File{dir: dir, values: map[string]any{}}
	for field, value := range run.Fields() {
		if !value.IsZero() {
			f.values[field.Tag.Get("toml")] = reflect.Indirect(value).Interface()
		}
	}
	return f
}

func (f *File) check() error {
	for _, s := range Table {
		if s.read == nil {
			continue
		}
		if err := s.read(f); err != nil {
			return err
		}
	}
	return nil
}

// Text returns the value of a key that is no list, or "" if it is not set.
func (f *File) Text(key string) string {
	if value, found := f.values[key]; found {
		return fmt.Sprint(value)
	}
	return ""
}

func (f *File) list(key string) []string {
	entries, _ := f.values[key].([]string)
	return entries
}

// Allowed returns the entries of the key allow.
func (f *File) Allowed() []string { return f.list("allow") }

// Access has a line for each value, as it was decoded, so that no quoting or escape in the
// file can disguise one. Approvals store these lines, so their spelling must not change.
func (f *File) Access() (lines []string) {
	for _, s := range Table {
		if entries, isList := f.values[s.Key].([]string); isList {
			for _, entry := range entries {
				lines = append(lines, s.Key+" "+entry)
			}
		} else if text := f.Text(s.Key); text != "" {
			lines = append(lines, s.Key+" "+text)
		}
	}
	for _, m := range f.mounts {
		lines = append(lines, fmt.Sprintf("%s in the box is the host's %s", m.Target, m.Source))
	}
	return lines
}

func (f *File) checkEnvFile() error {
	name := f.Text("env-file")
	if name == "" || filepath.IsLocal(name) && !strings.HasPrefix(name, "~") {
		return nil
	}
	return errorAt(fault.Errorf(`env-file %.200q is not inside the project; write a path from its root, such as ".env.box", or pass another file with %s`,
		name, fault.Field("HostOptions.EnvFiles")), "env-file")
}

var mountEntry = regexp.MustCompile(`^(.+):(/[^:]*)(?::(ro|rw))?$`)

// fullPath completes a path that starts at the home folder, the root or the file's folder. It follows no link.
func (f *File) fullPath(path string) (string, error) {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~/") {
		return files.ExpandHome(path)
	}
	return f.dir + "/" + path, nil
}

func (f *File) resolveMounts() error {
	for _, entry := range f.list("mounts") {
		parts := mountEntry.FindStringSubmatch(entry)
		if parts == nil {
			return errorAt(fmt.Errorf(`cannot mount %.200q; write "../datasets:/data", or "../datasets:/data:ro"`, entry), "mounts", entry)
		}
		source, err := f.fullPath(parts[1])
		if err != nil {
			return errorAt(err, "mounts", entry)
		}
		f.mounts = append(f.mounts, runtime.Mount{Source: files.RealPath(source), Target: parts[2], ReadOnly: parts[3] == "ro"})
	}
	return nil
}
