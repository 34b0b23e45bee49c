package trust

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// This file tells whether a box has changed a project's files. While a box can write
// them its changes cannot be told from the host's, so all changes count as the box's.

// A box is the record of a box that can write some folders. It outlives a killed process.
type box struct {
	Format  int      `json:"format"`
	Folders []string `json:"folders"`
	// Lease is the path of a run's [state.Lease].
	Lease string `json:"lease,omitempty"`
	// Before has the stamp of each project that it can change, by the path of the project's file.
	Before map[string]string `json:"before,omitempty"`
}

// BoxStarts notes that the box with this id, a plain name, can write these real folders until
// [BoxEnded], or until its lease, if it has one, says that it is gone. A second call changes nothing.
func BoxStarts(id, lease string, folders []string) error {
	store, err := state.Default()
	if err != nil || len(folders) == 0 {
		return nil // With no such folder, nothing can be approved.
	}
	err = locked(store, func() error {
		if err := noteWritable(store, folders); err != nil {
			return err
		}
		boxes := readBoxes(store)
		for other, b := range boxes {
			if b.Lease != "" && !state.BoxMayExist(b.Lease) {
				if err := b.finish(store, other); err != nil {
					return err
				}
			}
		}
		if _, started := boxes[id]; started {
			return nil
		}
		b := box{Format: format.Version, Folders: folders, Lease: lease, Before: map[string]string{}}
		if err := b.eachProject(store, func(r Record, _ history, stamp string) error {
			b.Before[r.project] = stamp
			return nil
		}); err != nil {
			return err
		}
		// A record that a power cut damages counts against every project.
		return format.WriteUnsynced(store.Path(state.ApprovalBoxes, id), b)
	})
	if !files.Exists(store.Path(state.ApprovalHistory)) {
		return nil // Nothing can be approved in a folder that cannot be written either.
	}
	return err
}

// BoxEnded follows [BoxStarts]. It does nothing while the box may exist.
func BoxEnded(id string) error {
	store, err := state.Default()
	if err != nil || !files.Exists(store.Path(state.ApprovalBoxes, id)) {
		return nil
	}
	return locked(store, func() error {
		if b, found := readBoxes(store)[id]; found && !state.BoxMayExist(b.Lease) {
			return b.finish(store, id)
		}
		return nil
	})
}

func readBoxes(store state.Store) map[string]box {
	boxes := map[string]box{}
	ids, _ := state.List(store.Path(state.ApprovalBoxes), "")
	for _, id := range ids {
		var b box
		if format.Read(store.Path(state.ApprovalBoxes, id), &b, &b.Format) != nil {
			b = box{Folders: []string{"/"}}
		}
		boxes[id] = b
	}
	return boxes
}

// finish notes in each project's history whether it has changed, and removes the box's record.
func (b box) finish(store state.Store, id string) error {
	if err := b.eachProject(store, func(r Record, h history, stamp string) error {
		if stamp == b.Before[r.project] {
			return nil
		}
		h.BoxChanged = true
		if !files.Exists(r.project) {
			h.LostIn = slices.Concat(h.LostIn, b.Folders)
		}
		return r.save(h)
	}); err != nil {
		return err
	}
	return state.Remove(store.Path(state.ApprovalBoxes, id))
}

func (b box) eachProject(store state.Store, visit func(r Record, h history, stamp string) error) error {
	known, err := Known()
	if err != nil {
		return err
	}
	for _, path := range known {
		r := recordIn(store, path)
		if !b.canChange(r) {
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

func (b box) canChange(r Record) bool {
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
	for _, b := range readBoxes(r.store) {
		if !h.BoxChanged && b.canChange(r) && b.Before[r.project] != r.stamp(h, last) {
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
	for _, b := range readBoxes(r.store) {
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
		data, _ := files.ReadRegular(os.DirFS(filepath.Dir(path)), filepath.Base(path), format.MaxSize)
		return Text(data)
	}
	return read(r.project) == a.File && hash(read(LockPath(r.project))) == a.Lock
}

// LockPath is the lock of the file at path: team.toml has team.lock.
func LockPath(path string) string { return strings.TrimSuffix(path, ".toml") + ".lock" }
