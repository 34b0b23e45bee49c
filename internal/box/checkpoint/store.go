package checkpoint

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"boxbuild/internal/box/history"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

var format = state.Format{Version: 1, MaxSize: 16 << 20}

func dirOf(store state.Store) string { return store.Path(state.Checkpoints) }

// A record says which folders a checkpoint has, and under which rules.
type record struct {
	Version int `json:"version"`
	Scope
	ending

	state state.Store
	id    string
}

func (r *record) file() string { return filepath.Join(dirOf(r.state), r.id+".json") }

func readRecord(store state.Store, id string) (*record, error) {
	r := &record{state: store, id: id}
	if err := format.Read(r.file(), r, &r.Version); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *record) write() error {
	if r.Ended.IsZero() {
		return format.WriteUnsynced(r.file(), r)
	}
	// This replaces the record, which a power cut must not take away.
	return format.Write(r.file(), r)
}

// sync puts on the disk what an undo needs beside the snapshots, before the box can change a file.
func (r *record) sync() error {
	paths := append(history.In(r.state).BackUp(r.id), string(r.state), dirOf(r.state), r.file())
	for _, folder := range r.Folders {
		s := folderStoreOf(r.state, folder)
		paths = append(paths, s.dir, filepath.Dir(s.before(r.id)))
	}
	return files.Sync(paths...)
}

func (r *record) drop() {
	for _, folder := range r.Folders {
		_ = os.Remove(folderStoreOf(r.state, folder).before(r.id))
	}
	_ = os.Remove(r.file())
	history.In(r.state).DropBackup(r.id)
}

// A folderStore holds the content of one folder's snapshots, and that folder's part of each checkpoint.
// The file "folder" has its path. runs/ID.before is the tree from before a box that has not ended.
// At the end runs/ID.changes replaces it, with only the entries that differ.
type folderStore struct {
	*snapshot.Store
	dir, folder string
}

func folderStoreOf(store state.Store, folder string) folderStore {
	dir := filepath.Join(dirOf(store), fmt.Sprintf("%.16x", sha256.Sum256([]byte(folder))))
	return folderStore{snapshot.Open(dir, folder), dir, folder}
}

const (
	beforeSuffix  = ".before"
	changesSuffix = ".changes"
	labelName     = "folder"
)

// before is the snapshot from the start of a box that has not ended.
func (s folderStore) before(id string) string { return filepath.Join(s.dir, "runs", id+beforeSuffix) }

// changes replaces that snapshot when the box ends.
func (s folderStore) changes(id string) string { return filepath.Join(s.dir, "runs", id+changesSuffix) }

func (s folderStore) lock(ctx context.Context) (unlock func(), err error) {
	return state.Lock{Path: s.dir + ".lock"}.Wait(ctx)
}

// label writes the folder's path to a file, whose modification time is that of the last checkpoint.
func (s folderStore) label() error {
	label, now := filepath.Join(s.dir, labelName), time.Now()
	if err := os.MkdirAll(filepath.Join(s.dir, "runs"), 0o700); err != nil || os.Chtimes(label, now, now) == nil {
		return err
	}
	return state.WriteFile(label, []byte(s.folder))
}

func (s folderStore) unswept() string { return filepath.Join(s.dir, "unswept") }

// markUnswept records that some content may no longer be needed. If it fails, the daily sweep deletes that.
func (s folderStore) markUnswept() { _ = os.WriteFile(s.unswept(), nil, 0o600) }

// saveChanges puts both trees in one file, so that a kill cannot leave a mismatched pair.
func (s folderStore) saveChanges(id string, before, after *snapshot.Node) error {
	first, second := *before, *after
	first.Name, second.Name = "0", "1"
	return snapshot.Save(s.changes(id), before.With([]*snapshot.Node{&first, &second}))
}

func (s folderStore) loadChanges(id string) (before, after *snapshot.Node, err error) {
	both, err := snapshot.Load(s.changes(id))
	if err != nil {
		return nil, nil, err
	}
	return both.Find("0"), both.Find("1"), nil
}
