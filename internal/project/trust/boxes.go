package trust

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
)

// This file tells whether a box has changed a project's files. While a box can write
// them nothing tells its changes from the host's, so all of those count as the box's.

const boxesFolder = "trust-boxes-v1"

// A box is the record of one that can write some folders. It outlives a killed process.
type box struct {
	Format  int      `json:"format"`
	Folders []string `json:"folders"`
	// Lease names a file that exists until the box is known to be gone.
	Lease string `json:"lease,omitempty"`
	// Before has the stamp of each project that it can change, by the path of the project's file.
	Before map[string]string `json:"before,omitempty"`
}

// BoxStarts notes that the box with this id, a plain name, can write these real folders until
// [BoxEnded], or until the file lease, if it has one, is gone. A second call carries on from the first.
func BoxStarts(id, lease string, folders []string) error {
	state, err := dirs.State()
	if err != nil || len(folders) == 0 {
		return nil // With no such folder, nothing can be approved.
	}
	err = locked(state, func() error {
		boxes := readBoxes(state)
		for other, b := range boxes {
			if b.Lease != "" && !files.Exists(b.Lease) {
				if err := b.settle(state, other); err != nil {
					return err
				}
			}
		}
		if _, started := boxes[id]; started {
			return nil
		}
		b := box{Format: format, Folders: folders, Lease: lease, Before: map[string]string{}}
		if err := b.eachProject(state, func(r Record, _ history, stamp string) error {
			b.Before[r.project] = stamp
			return nil
		}); err != nil {
			return err
		}
		data, err := json.Marshal(b)
		if err != nil {
			return err
		}
		// Not synced, which would slow each start: one that is torn counts against every project.
		return errors.Join(os.MkdirAll(filepath.Join(state, boxesFolder), 0o700), os.WriteFile(filepath.Join(state, boxesFolder, id), data, 0o600))
	})
	if !files.Exists(filepath.Join(state, historyFolder)) {
		return nil // Nor can it be in a folder that cannot be written.
	}
	return err
}

// BoxEnded follows [BoxStarts]. It does nothing while the box's lease exists.
func BoxEnded(id string) error {
	state, err := dirs.State()
	if err != nil || !files.Exists(filepath.Join(state, boxesFolder, id)) {
		return nil
	}
	return locked(state, func() error {
		if b, found := readBoxes(state)[id]; found && !files.Exists(b.Lease) {
			return b.settle(state, id)
		}
		return nil
	})
}

func readBoxes(state string) map[string]box {
	boxes := map[string]box{}
	entries, _ := os.ReadDir(filepath.Join(state, boxesFolder))
	for _, entry := range entries {
		var b box
		data, err := files.Read(filepath.Join(state, boxesFolder, entry.Name()), maxRecord)
		if err != nil || json.Unmarshal(data, &b) != nil || b.Format != format {
			b = box{Folders: []string{"/"}}
		}
		boxes[entry.Name()] = b
	}
	return boxes
}

// settle moves what became of each project into its history, and removes the box's record.
func (b box) settle(state, id string) error {
	if err := b.eachProject(state, func(r Record, h history, stamp string) error {
		if stamp == b.Before[r.project] {
			return nil
		}
		if h.BoxChanged = true; !files.Exists(r.project) {
			h.LostIn = slices.Concat(h.LostIn, b.Folders)
		}
		return r.save(h)
	}); err != nil {
		return err
	}
	return os.Remove(filepath.Join(state, boxesFolder, id))
}

func (b box) eachProject(state string, visit func(r Record, h history, stamp string) error) error {
	known, err := Known()
	if err != nil {
		return err
	}
	for _, path := range known {
		r := recordIn(state, path)
		if !b.reaches(r) {
			continue
		}
		// What a newer boxbuild wrote is left alone, and refused where it is used.
		last, readErr := r.Read()
		if h, err := r.history(); err == nil && readErr == nil {
			if err := visit(r, h, r.stamp(h, last)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b box) reaches(r Record) bool {
	_, reached := b.Before[r.project]
	places := []string{filepath.Dir(r.project)}
	for _, path := range []string{r.project, LockPath(r.project)} {
		if _, err := os.Readlink(path); err == nil {
			places = append(places, files.RealPath(path))
		}
	}
	return reached || files.Overlap(b.Folders, places)
}

// boxChanged also asks the boxes that are running, or whose end nobody saw.
func (r Record) boxChanged(h history, last *Approval) bool {
	for _, b := range readBoxes(r.state) {
		if !h.BoxChanged && b.reaches(r) && b.Before[r.project] != r.stamp(h, last) {
			return true
		}
	}
	return h.BoxChanged
}

// LostIn returns the folders to which a box may have moved the project, if its file is gone.
func (r Record) LostIn() []string {
	if files.Exists(r.project) {
		return nil
	}
	last, _ := r.Read()
	h, _ := r.history()
	for _, b := range readBoxes(r.state) {
		if before, held := b.Before[r.project]; held && before != r.stamp(h, last) {
			h.LostIn = append(h.LostIn, b.Folders...)
		}
	}
	return h.LostIn
}

// stamp changes with the approval, and with each write to the project's files. Only a file
// and lock that end up as approved may have been rewritten, as by a rebase.
func (r Record) stamp(h history, last *Approval) string {
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, last.version().Digest)
	if !r.isOnDisk(last) {
		stampFile(sum, r.project)
		stampFile(sum, LockPath(r.project))
	}
	for _, name := range h.Named {
		if filepath.IsLocal(name) {
			_ = filepath.WalkDir(files.RealPath(filepath.Join(filepath.Dir(r.project), name)), func(path string, _ fs.DirEntry, _ error) error {
				stampFile(sum, path)
				return nil
			})
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// stampFile uses the change time, which unlike the modification time cannot be set.
func stampFile(w io.Writer, path string) {
	var st unix.Stat_t
	err := unix.Stat(path, &st)
	_, _ = fmt.Fprintf(w, "%q %d %d %d %v\n", path, st.Ino, st.Ctim.Nano(), st.Size, err)
}

// isOnDisk reports whether the file and the lock are now as a has them, or for nil, whether there is no file.
func (r Record) isOnDisk(a *Approval) bool {
	if a == nil || !files.Exists(r.project) {
		return a == nil && !files.Exists(r.project)
	}
	read := func(path string) string {
		data, _ := files.ReadRegular(os.DirFS(filepath.Dir(path)), filepath.Base(path), maxRecord)
		return Text(data)
	}
	return read(r.project) == a.File && hash(read(LockPath(r.project))) == a.Lock
}

// LockPath is the lock of the file at path: team.toml has team.lock.
func LockPath(path string) string { return strings.TrimSuffix(path, ".toml") + ".lock" }
