package gitguard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// This file tells the user's remotes from those that a box may have written. A box may fetch
// from the user's, so one that wrote a remote would choose a host for the next box.
//
// Whatever appears while a box can write the folder counts as the box's. It is then suspect
// everywhere and for good, since a repository can be moved, copied or restored, except where
// it was the user's before. All of this runs under the store's lock, so no box starts or ends meanwhile.

// maxMarks bounds the files that one box can make the host write.
const maxMarks = 256

// A writer is a box that can write some folders. Its record outlives a killed process.
type writer struct {
	Version int      `json:"version"`
	Folders []string `json:"folders"`
	Lease   string   `json:"lease,omitempty"`
	// Before has the marks of the user's leads at its start. Own has the leads that it could use itself,
	// and so gains nothing by copying: those of its main repositories, and of the user's files.
	Before map[string]bool `json:"before,omitempty"`
	Own    map[lead]bool   `json:"own,omitempty"`
}

func (w *writer) mayHaveWritten(p site, l lead) bool {
	return w.canWrite(p) && !w.Own[l] && !w.Before[usersMark(p, l)]
}

func (w *writer) canWrite(p site) bool {
	return slices.ContainsFunc(p.paths(), func(path string) bool { return mounts.Under(w.Folders, path) })
}

// A mark is an empty file, whose name says all.
func usersMark(p site, l lead) string {
	return "user-" + digest(p.workTree, p.gitDir, p.file, string(l))
}
func boxsMark(l lead) string { return "box-" + string(l) }

// unseenMark is for a site where a box may have hidden a lead. With a final slash, it is for all below a folder.
func unseenMark(top string) string { return "unseen-" + digest(top) }

func (s store) markFile(mark string) string { return s.state.Path(state.Remotes, "marks", mark) }
func (s store) marked(mark string) bool     { return files.Exists(s.markFile(mark)) }
func (s store) writerFile(id string) string { return s.state.Path(state.Remotes, "boxes", id+".json") }

// judgeRemotes finds the guard's remotes, and records its box as a writer.
func (g *Guard) judgeRemotes() error {
	s, found := g.store, g.found
	writers, err := g.liveWriters()
	if err != nil {
		return err
	}
	own := &writer{Version: format.Version, Folders: found.folders.Writable().Sources(), Lease: g.opts.Lease, Before: map[string]bool{}, Own: map[lead]bool{}}
	mainFolders := found.folders[:g.opts.Main]
	var main []site
	for _, f := range mainFolders {
		main = append(main, found.nearest(f.Source)...)
	}
	leads := map[site]config{}
	for _, p := range found.sites {
		// Not the survey's copy: a box may have changed the file back since, and ended.
		leads[p], _ = p.read()
		for _, setting := range leads[p] {
			if l := setting.lead(); s.isUsers(p, l, writers) {
				own.Before[usersMark(p, l)] = true
				if p.gitDir == "" || slices.Contains(main, p) {
					own.Own[l] = true
				}
			}
		}
	}
	for _, f := range mainFolders {
		for _, r := range found.remotes(f.Source, leads, func(p site, s setting) bool { return own.Before[usersMark(p, s.lead())] }) {
			r.News = r.Suspect && g.opts.AdmitsRemotes && s.firstTime(f.Source, r.URL)
			g.Remotes = append(g.Remotes, r)
		}
	}
	// A guard with neither only plans a sandbox's mounts.
	if starts := g.opts.Lease != "" || g.opts.Detached; !starts || len(own.Folders) == 0 || writers[g.opts.ID] != nil {
		return nil
	} else if g.opts.Detached {
		return format.Write(s.writerFile(g.opts.ID), own)
	}
	return format.WriteUnsynced(s.writerFile(g.opts.ID), own)
}

// liveWriters returns the boxes that may be running, and ends the records of killed runs whose box is gone.
func (g *Guard) liveWriters() (map[string]*writer, error) {
	s, live := g.store, map[string]*writer{}
	ids, err := state.List(filepath.Dir(s.writerFile("")), ".json")
	for _, id := range ids {
		w := &writer{}
		if err := format.Read(s.writerFile(id), w, &w.Version); err != nil {
			w = &writer{Folders: []string{"/"}}
			g.Notes = append(g.Notes, "no git remote is admitted, since any box may have written it: "+err.Error())
		}
		if w.Lease == "" || state.BoxMayExist(w.Lease) || s.state.Alive(id) || s.endWriter(id, w, s.surveyFor(w)) != nil {
			live[id] = w
		}
	}
	return live, err
}

// isUsers also remembers that it is.
func (s store) isUsers(p site, l lead, writers map[string]*writer) bool {
	for _, w := range writers {
		if w.mayHaveWritten(p, l) {
			return false
		}
	}
	if s.marked(usersMark(p, l)) {
		return true
	}
	suspect := s.marked(boxsMark(l)) || s.marked(unseenMark(p.top()))
	for dir := p.top(); dir != "/" && !suspect; {
		dir = filepath.Dir(dir)
		suspect = s.marked(unseenMark(dir + "/"))
	}
	if !suspect {
		// Without the mark, a box that clones the same address elsewhere makes this one suspect too.
		_ = os.MkdirAll(s.markFile(""), 0o700)
		_ = os.WriteFile(s.markFile(usersMark(p, l)), nil, 0o600)
	}
	return !suspect
}

func (s store) surveyFor(w *writer) *survey {
	var folders mounts.Folders
	for _, dir := range w.Folders {
		folders = append(folders, mounts.Mount{Source: dir, Target: dir})
	}
	return surveyFolders(folders, s.walks)
}

// boxEnded does nothing for a box that may still exist. found, if set, is a survey from after its end.
func (s store) boxEnded(id string, found *survey) error {
	var w writer
	if format.Read(s.writerFile(id), &w, &w.Version) != nil || state.BoxMayExist(w.Lease) {
		return nil
	}
	if found == nil {
		found = s.surveyFor(&w)
	}
	return s.locked(func() error { return s.endWriter(id, &w, found) })
}

// endWriter marks what a box may have written. After an error its record stays, which is as safe.
func (s store) endWriter(id string, w *writer, found *survey) error {
	var marks []string
	incomplete := false
	for path, it := range found.items {
		if dir, unlisted := strings.CutSuffix(path, "/"); unlisted && !it.Always {
			marks = append(marks, unseenMark(dir), unseenMark(path))
		}
		incomplete = incomplete || it.Always
	}
	for _, p := range found.sites {
		if !w.canWrite(p) {
			continue
		}
		leads, complete := p.read()
		if !complete {
			marks = append(marks, unseenMark(p.top()))
		}
		for _, setting := range leads {
			if l := setting.lead(); w.mayHaveWritten(p, l) {
				marks = append(marks, boxsMark(l))
				// The user had removed it.
				if err := state.Remove(s.markFile(usersMark(p, l))); err != nil {
					return err
				}
			}
		}
	}
	marks = slices.DeleteFunc(marks, s.marked)
	flooded := len(marks) > maxMarks
	marks = marks[:min(len(marks), maxMarks)]
	for _, dir := range w.Folders {
		if incomplete || flooded {
			marks = append(marks, unseenMark(dir+"/"))
		}
		if flooded {
			marks = append(marks, unseenMark(dir))
		}
	}
	var err error
	for _, mark := range marks {
		err = errors.Join(err, state.WriteFile(s.markFile(mark), nil))
	}
	if err != nil {
		return err
	}
	return state.Remove(s.writerFile(id))
}
