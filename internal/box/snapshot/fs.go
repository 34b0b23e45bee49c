package snapshot

import (
	"io"
	"io/fs"
	"time"
)

// FS returns the files and folders in a folder of a snapshot. It has no symlinks and no special
// files, so nothing in it can block a reader or lead elsewhere. A nil folder is empty.
func (s *Store) FS(folder *Node) fs.FS { return treeFS{s, folder} }

type treeFS struct {
	store *Store
	root  *Node
}

func (t treeFS) Open(name string) (fs.File, error) {
	n, err := t.root.Find(name), fs.ErrNotExist
	if n.IsDir() {
		return &openFolder{info: info{n}, rest: n.Children()}, nil
	} else if n.IsRegular() {
		var kept content
		if kept, err = t.store.open(n); err == nil {
			return openFile{kept, info{n}}, nil
		}
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: err}
}

type info struct{ n *Node }

func (i info) Name() string       { return i.n.Name }
func (i info) Size() int64        { return i.n.Size }
func (i info) ModTime() time.Time { return time.Unix(0, i.n.Modified) }
func (i info) IsDir() bool        { return i.n.IsDir() }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | fs.FileMode(i.n.Mode).Perm()
	}
	return fs.FileMode(i.n.Mode).Perm()
}

type openFile struct {
	content
	info info
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

type openFolder struct {
	info info
	rest []*Node
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFolder) Read([]byte) (int, error)   { return 0, fs.ErrInvalid }
func (f *openFolder) Close() error               { return nil }

func (f *openFolder) ReadDir(limit int) (entries []fs.DirEntry, err error) {
	for ; len(f.rest) > 0 && (limit <= 0 || len(entries) < limit); f.rest = f.rest[1:] {
		if n := f.rest[0]; n.IsDir() || n.IsRegular() {
			entries = append(entries, fs.FileInfoToDirEntry(info{n}))
		}
	}
	if limit > 0 && len(entries) == 0 {
		return nil, io.EOF
	}
	return entries, nil
}
