// Package owner tells apart the projects that have had one path in turn, so that each has
// a state of its own: its agent's login and history, its private folders and its services' data.
//
// A project stays the same while its folder does, whatever is done inside, unless another
// repository is cloned into it. In a new folder it is the same if it has the same repository,
// or a new clone from the same address.
package owner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"boxbuild/internal/files"
)

const (
	format    = 1
	maxRecord = 1 << 20
	// Separator follows the path in the name of each owner but the first. No real path has it.
	Separator = "//"
)

// A record lists the projects that have had a path, the latest last.
type record struct {
	Format   int       `json:"format"`
	Path     string    `json:"path"`
	Projects []project `json:"projects"`
	// Disk held the latest.
	Disk disk `json:"disk,omitzero"`
}

type project struct {
	// Suffix follows the path in the owner's name. The first project has none, and so
	// has the volumes from before there was a record.
	Suffix string `json:"suffix,omitempty"`
	marks
}

func recordFile(state, dir string) string {
	return filepath.Join(state, "workspaces-v1", fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(dir))))
}

func read(state, dir string) (r record, err error) {
	file := recordFile(state, dir)
	data, err := files.Read(file, maxRecord)
	if files.Absent(err) {
		return record{Format: format, Path: dir}, nil
	} else if err != nil {
		return r, err
	}
	switch err := json.Unmarshal(data, &r); {
	case r.Format > format:
		return r, fmt.Errorf("%s was written by a newer boxbuild; upgrade this one", file)
	case err != nil || r.Format != format:
		return r, fmt.Errorf("%s, which tells whose state %s has, is damaged; restore it, or delete it to go back to the first state of that path", file, dir)
	}
	return r, nil
}

// current returns the project that is at the path now, and its place in the record or -1.
func (r record) current() (project, int) {
	now, exists := marksOf(r.Path)
	for i, p := range slices.Backward(r.Projects) {
		if !exists {
			return p, i
		} else if p.sameProject(now) {
			return project{p.Suffix, now}, i
		}
	}
	if len(r.Projects) == 0 {
		return project{"", now}, -1
	}
	return project{fmt.Sprintf("%s%.8x", Separator, sha256.Sum256(fmt.Append(nil, len(r.Projects), now))), now}, -1
}

// Of returns the name under which the project in the real folder dir has its state. For
// a folder that is gone, that is the latest project's. It records nothing.
func Of(state, dir string) (string, error) {
	r, err := read(state, dir)
	p, _ := r.current()
	return dir + p.Suffix, err
}

// All returns the names of all the projects that have had the path dir.
func All(state, dir string) ([]string, error) {
	r, err := read(state, dir)
	names := []string{dir}
	for _, p := range r.Projects {
		if p.Suffix != "" {
			names = append(names, dir+p.Suffix)
		}
	}
	return names, err
}

// Claim is [Of] for a project that is about to keep something. It warns of one that
// takes another's place.
func Claim(state, dir string, warn func(string)) (name string, err error) {
	err = update(state, dir, func(r *record) bool {
		p, i := r.current()
		before := r.Disk
		if _, exists := identify(dir); exists {
			r.Disk = diskOf(dir)
		}
		if name = dir + p.Suffix; i >= 0 && i == len(r.Projects)-1 && r.Projects[i] == p {
			return r.Disk != before
		} else if i >= 0 {
			r.Projects = slices.Delete(r.Projects, i, i+1)
		} else if p.Suffix != "" {
			warn(dir + " is not the folder that was here before, so it gets a login, history and data of its own; 'boxbuild reset all' removes the earlier ones too")
		}
		r.Projects = append(r.Projects, p)
		return true
	})
	return name, err
}

// Keep follows the end of a box, so that what the box did to its repository does not
// pass for the arrival of another.
func Keep(state, dir string) error {
	return update(state, dir, func(r *record) bool {
		now, exists := marksOf(dir)
		if !exists || len(r.Projects) == 0 {
			return false
		}
		latest := &r.Projects[len(r.Projects)-1]
		if latest.marks == now || latest.Folder != now.Folder {
			return false
		}
		latest.marks = now
		return true
	})
}

// Forget drops the earlier projects of a path none of whose projects has a state any longer.
// The current one keeps its name, to which its approvals and its history are tied.
func Forget(state, dir string) error {
	return update(state, dir, func(r *record) bool {
		if len(r.Projects) == 0 {
			return false
		}
		p, _ := r.current()
		r.Projects = []project{p}
		return true
	})
}

func update(state, dir string, change func(*record) bool) error {
	file := recordFile(state, dir)
	unlock, err := files.Lock(context.Background(), file+".lock", true)
	if err != nil {
		return err
	}
	defer unlock()
	r, err := read(state, dir)
	if err != nil || !change(&r) {
		return err
	} else if len(r.Projects) == 0 {
		return os.Remove(file)
	}
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(file, append(data, '\n'), 0o600)
}
