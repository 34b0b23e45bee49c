// Package venv distinguishes the venvs that the host made from those that a box made.
//
// A box can write to every file that is inspected here. So only regular files are read,
// and only their start, through an [os.Root].
package venv

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/text"
)

const (
	// Usual is where a project has its venv.
	Usual = ".venv"
	// Config is the file that makes a folder a venv.
	Config = "pyvenv.cfg"
	// Record is setup.sh's file, which it writes before the venv's own files.
	Record = ".setup-pkgs"

	// maxHead covers pyvenv.cfg and bin/activate, which hold a few kilobytes.
	maxHead = 64 << 10
	// maxEntries bounds what the search costs each run.
	maxEntries = 1000
)

var (
	homeKey = text.Regexp(`(?m)^\x{FEFF}?home *=`)
	madeAt  = text.Regexp(`(?m)\bVIRTUAL_ENV=["']?(/.*?)["']?\r?$`)
)

func isVenv(root *os.Root, name string) bool {
	return homeKey().MatchString(head(root, path.Join(name, Config)))
}

// OfHost reports whether name, in root, is a venv that no box made. When in doubt it
// returns true, since such a venv is covered and never deleted.
func OfHost(root *os.Root, name string) bool {
	if !isVenv(root, name) {
		return false
	}
	if _, err := root.Lstat(path.Join(name, Record)); err == nil {
		return false
	}
	at := madeAt().FindStringSubmatch(head(root, path.Join(name, "bin/activate")))
	if at == nil || !strings.HasPrefix(at[1], contract.Workspace+"/") {
		return true
	}
	// Some hosts keep their own projects below /workspace.
	return root.Name() != contract.Workspace && at[1] == filepath.Join(root.Name(), name)
}

// FindOfHost lists the host's venvs, given the folders of root that have a [Config]. Symlinks are skipped, and
// so is a venv in which git tracks files, since git in the box would find those deleted. root is at a real path.
func FindOfHost(root *os.Root, folders []string) []string {
	var index gitindex.Cache
	return slices.DeleteFunc(find(root, slices.DeleteFunc(folders, belongsToATool)), func(name string) bool {
		return !OfHost(root, name) || index.TracksBelow(filepath.Join(root.Name(), name))
	})
}

// belongsToATool is true of a venv such as .tox/py313, which its tool must be able to delete.
func belongsToATool(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(above string) bool {
		hidden := above != "." && strings.HasPrefix(above, ".")
		return above == ".git" || above == "node_modules" || above == "site-packages" || hidden && path.Base(name) != Usual
	})
}

// OfBox is a venv that a box has made in a folder of the host.
type OfBox struct {
	Name string
	// Root is where that box had the folder. The venv's scripts work only there.
	Root string
}

// FindOfBox is [FindOfHost] for the venvs that boxes have made, at the top of root or as .venv one level below.
func FindOfBox(root *os.Root) (found []OfBox) {
	var index gitindex.Cache
	for _, name := range find(root, nil) {
		if OfHost(root, name) || index.TracksBelow(filepath.Join(root.Name(), name)) {
			continue
		}
		next := OfBox{name, contract.Workspace}
		if at := madeAt().FindStringSubmatch(head(root, path.Join(name, "bin/activate"))); at != nil {
			if dir, ok := strings.CutSuffix(at[1], "/"+name); ok && path.Dir(dir) == contract.Workspace {
				next.Root = dir
			}
		}
		found = append(found, next)
	}
	return found
}

// find looks at the usual places too, which needs no walk.
func find(root *os.Root, names []string) (found []string) {
	names = append(names, Usual)
	if dir, err := root.Open("."); err == nil {
		entries, _ := dir.ReadDir(maxEntries)
		_ = dir.Close()
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != ".git" {
				names = append(names, entry.Name(), path.Join(entry.Name(), Usual))
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if info, err := root.Lstat(name); err == nil && info.IsDir() && isVenv(root, name) && !HoldsProject(root, name) {
			found = append(found, name)
		}
	}
	return found
}

// NamedLikeVenv reports whether a folder's name alone suggests a venv.
func NamedLikeVenv(name string) bool {
	return strings.Contains(strings.ToLower(path.Base(name)), "env")
}

// HoldsProject is true after 'python -m venv .' in a project's folder.
func HoldsProject(root *os.Root, name string) bool {
	return slices.ContainsFunc([]string{".git", "pyproject.toml"}, func(file string) bool {
		_, err := root.Lstat(path.Join(name, file))
		return err == nil
	})
}

func head(root *os.Root, name string) string {
	// Without the flag, a named pipe would block the open forever.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, maxHead))
	return string(data)
}
