package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/fetch"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/secret"
	"boxbuild/pins"
)

// Limits for all of a project's files together. Every command reads them.
const (
	maxProjectBytes = 32 << 20
	maxProjectFiles = 1000
)

var errProjectTooLarge = fmt.Errorf("the project's files are over the limit of %d files or %d MiB; serve large ones from a url, or mount them", maxProjectFiles, maxProjectBytes>>20)

// readProject locks the files that a declaration takes from the project.
func readProject(dir string, d pins.Declaration, secrets *secret.Filter) (locked []pins.File, err error) {
	left := int64(maxProjectBytes)
	for _, dest := range destinations(d) {
		source, before := d.Files[dest], len(locked)
		if source.Path == "" {
			continue
		}
		err := walk(dir, path.Clean(source.Path), secrets, func(root *os.Root, name, below string) error {
			data, err := read(root, name, left)
			if errors.Is(err, files.ErrTooLarge) || len(locked) == maxProjectFiles {
				return errProjectTooLarge
			} else if err != nil {
				return err
			} else if below == "" && strings.HasSuffix(dest, "/") {
				return fmt.Errorf("%s is a file, so the path in the image must end with its name", name)
			}
			f := pins.File{Dest: path.Join(dest, below), Path: name, Size: int64(len(data)), SHA256: digest.FromBytes(data).Encoded()}
			err = checkAndSetMode(&f, source, data)
			locked, left = append(locked, f), left-f.Size
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the project has no %s (%w); a path starts at the project's folder", source.Path, err)
		} else if err == nil && len(locked) == before {
			err = fmt.Errorf("the folder %s has no files", source.Path)
		}
		if err != nil {
			return nil, blame(dest, err)
		}
	}
	return locked, nil
}

// walk visits a file, or each file below a folder.
func walk(dir, top string, secrets *secret.Filter, visit func(root *os.Root, name, below string) error) error {
	root, err := kind.OpenProject(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		leftOut := err == nil && name != top && slices.Contains(kind.LeftOut, entry.Name())
		switch {
		case err != nil:
			return explainLink(name, err)
		case leftOut && entry.IsDir():
			return fs.SkipDir
		case name == top && secrets.Excludes(name):
			return fmt.Errorf("%s is a secret file, which anyone with the image could read; mount it into the box instead, or if it holds no secret, 'git add' it", name)
		case entry.IsDir() || secrets.Excludes(name) || leftOut:
			return nil
		case name == top:
			return visit(root, name, "")
		}
		return visit(root, name, strings.TrimPrefix(name, top+"/"))
	})
}

// explainLink rewords an error of os.Root, which has no value to match it by.
func explainLink(name string, err error) error {
	if strings.Contains(err.Error(), "escapes") {
		return fmt.Errorf("%s leads out of the project by a link; copy the file into the project", name)
	}
	return err
}

func read(root *os.Root, name string, limit int64) ([]byte, error) {
	data, err := files.ReadRegular(root.FS(), name, limit)
	if errors.Is(err, files.ErrNotRegular) {
		return nil, fmt.Errorf("%w; remove it", err)
	} else if err != nil {
		return nil, explainLink(name, err)
	}
	return kind.Portable(data), nil
}

func projectHashes(_ pins.Declaration, box pins.Box) map[string]string {
	hashes := map[string]string{}
	for _, f := range box.Files {
		if f.Path != "" {
			hashes[f.Path] = "sha256:" + f.SHA256
		}
	}
	return hashes
}

func checkProject(dir string, d pins.Declaration, box pins.Box) (problems kind.Problems) {
	found, err := readProject(dir, d, secret.NewFilter(dir))
	if failed, ok := errors.AsType[*kind.PinError](err); ok {
		problems.Add(d.Files[failed.Pin].Path, "what the lock has", err.Error())
		return problems
	}
	wanted, there := projectHashes(d, box), map[string]bool{}
	for _, f := range found {
		there[f.Path] = true
		if wanted[f.Path] != "sha256:"+f.SHA256 {
			problems.Add(f.Path, wanted[f.Path], "sha256:"+f.SHA256)
		}
	}
	for _, f := range box.Files {
		if f.Path != "" && !there[f.Path] {
			problems.Add(f.Path, wanted[f.Path], "")
		}
	}
	return problems
}

func choose(_ context.Context, s *kind.Selection) error {
	if len(s.Box.Files) == 0 {
		return nil
	}
	for _, a := range (pins.Box{Files: s.Box.Files}).Artifacts() {
		if a.Origin == "" {
			s.Local[a.Hash()] = projectInput(s.Dir, a)
		}
	}
	return checkProject(s.Dir, s.Declaration, s.Box).Err()
}

// projectInput checks the file again, since it may be edited while a build waits.
func projectInput(dir string, a pins.Artifact) fetch.Input {
	return fetch.Input{Artifact: a, Read: func(context.Context, *fetch.Fetcher) ([]byte, error) {
		root, err := kind.OpenProject(dir)
		if err != nil {
			return nil, err
		}
		defer func() { _ = root.Close() }()
		data, err := read(root, a.File, maxProjectBytes)
		if found := digest.FromBytes(data); err == nil && found.Encoded() != a.SHA256 {
			err = kind.Problems{{Pin: a.File, Wanted: "sha256:" + a.SHA256, Found: found.String()}}.Err()
		}
		return data, err
	}}
}
