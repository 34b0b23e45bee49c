package hostenv

// This file reads the env files that the user names. One that a box could have written
// must not choose which of the host's variables or files the next box gets.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"boxbuild/internal/box/owner"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/state"
)

// A namedFile is the text of an env file.
type namedFile struct {
	text string
	// boxFolder is the folder in which a box could have written it, or "".
	boxFolder string
}

// boxFolderOf returns the folder at or above the real folder dir that a box has had, or "". Those of
// this box count too, since a clone's work, or a folder that was moved, leaves no record at its path.
func boxFolderOf(dir string, ofThisBox []string) string {
	store, err := state.Default()
	for ; ; dir = filepath.Dir(dir) {
		if slices.Contains(ofThisBox, dir) || err == nil && (trust.WasWritable(store, dir) || owner.Known(store, dir)) {
			return dir
		} else if dir == "/" {
			return ""
		}
	}
}

// readNamed follows no link that a box could have made.
func readNamed(path string, ofThisBox []string) (file namedFile, err error) {
	var link string
	passesBoxFolder := false
	target := files.Follow(files.RealPath("."), path, func(dir, name string) bool {
		if file.boxFolder = boxFolderOf(dir, ofThisBox); file.boxFolder != "" {
			passesBoxFolder = true
			if _, err := os.Readlink(filepath.Join(dir, name)); err == nil {
				link = filepath.Join(dir, name)
			}
		}
		return link == ""
	})
	switch {
	case link != "":
		return file, fault.Invalid("the env file %s is reached through the symlink %q, which a box could have made; if %q is the file that you mean, name that", path, link, files.RealPath(path))
	case file.boxFolder != "":
		// A box that runs may swap a link in at any moment.
		file.text, err = readUnlinked(file.boxFolder, strings.TrimPrefix(target[len(file.boxFolder):], "/"))
	case passesBoxFolder:
		file.text, err = files.ReadText(target, maxFile)
	default:
		// The path of a pipe, such as /dev/fd/63, resolves to no file.
		file.text, err = files.ReadText(path, maxFile)
	}
	if err != nil {
		return file, fmt.Errorf("cannot read the env file %s: %w", path, err)
	}
	return file, nil
}

// addNamed adds a file's entries, and returns its boxFolder. If it has one, its references go to
// restricted, and not to the host's environment.
func (f *envFiles) addNamed(path string, ofThisBox []string, restricted dotenv.LookupFn) (boxFolder string, err error) {
	file, err := readNamed(path, ofThisBox)
	if err != nil {
		return "", err
	}
	f.host = os.LookupEnv
	if file.boxFolder != "" {
		f.host = restricted
	}
	return file.boxFolder, f.parse(path, file.text, true)
}

// addForNewBox adds a named file's entries. One that a box could have written reads only those of the
// host's variables that the box gets anyway, which are the default ones and the assigned ones.
func (f *envFiles) addForNewBox(path string, opts Options, assigned map[string]string) error {
	if opts.Trust {
		f.host = os.LookupEnv
		return f.read(path, true)
	}
	var refused []string
	keys := opts.keyVariables()
	boxFolder, err := f.addNamed(path, opts.Folders, func(name string) (string, bool) {
		value, set := os.LookupEnv(name)
		given := assigned[name] == value || slices.Contains(passed, name)
		// The box gets only a placeholder for a key, even if that is assigned.
		if value != "" && (!given || slices.Contains(keys, name)) && !slices.Contains(refused, name) {
			refused = append(refused, name)
		}
		return value, set
	})
	if len(refused) == 0 {
		return err
	}
	args := []any{path, strings.Join(refused, ", ")}
	for _, name := range refused {
		if slices.Contains(keys, name) {
			return fault.Invalid("%s reads your %s, and a box could have written that file; remove that line, since keys and secrets are taken from your environment, or move the file out of %s",
				path, name, boxFolder)
		}
		args = append(args, fault.Field("HostOptions.Env").Is(name))
	}
	return fault.Invalid("%s reads %s from your environment, and a box could have written that file; if you wrote that, pass"+strings.Repeat(" %s", len(refused))+" too, or move the file out of %s",
		append(args, boxFolder)...)
}
