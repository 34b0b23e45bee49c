// Package snapshot saves the current state of a folder, so that its files can be restored.
//
// A snapshot is a tree of names, modes and times, each file with the place of its content in
// a [Store]. Only what has changed since the last snapshot is read.
//
// A box may have written the folder, and may still be running on it. So nothing here follows
// a symlink in it, opens a pipe, or trusts a modification time alone.
package snapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"boxbuild/internal/files"
)

// A Store holds the content of one folder's snapshots, and the latest snapshot. The
// caller must lock out other processes during Take and Sweep.
type Store struct {
	dir, folder string
	// sizes caches the sizes of the store's files, by id.
	sizes    sync.Map
	noClones atomic.Bool

	mu sync.Mutex
	// made has the files that the snapshot in progress has added.
	made map[string]bool
}

// Open returns the store in dir for folder, a path without symlinks. It reads nothing.
func Open(dir, folder string) *Store { return &Store{dir: dir, folder: folder} }

// Latest is the path of the last snapshot's tree. The next replaces that file, so a hard link keeps it.
func (s *Store) Latest() string { return filepath.Join(s.dir, "latest") }

var blobDirs = map[Method]string{Copied: "copies", Cloned: "clones", Linked: "links"}

func (s *Store) blobPath(how Method, id uint64) string {
	return s.dir + "/" + blobDirs[how] + "/" + strconv.FormatUint(id, 36)
}

// Wanted reports whether a folder is to be listed, or a new or changed file to be stored, by its
// real path. The others are Skipped. It must be safe for concurrent use.
type Wanted func(path string, isFolder bool) bool

// Options say how to take a snapshot.
type Options struct {
	Rules
	// Hidden returns the real paths that must not be stored, among those that are about to be. It is called
	// between the scan and the first copy, so it knows of every file that the scan has seen.
	Hidden func(among func(path string) bool) ([]string, error)
	// Wanted, if set, narrows the snapshot.
	Wanted Wanted
	// Budget limits the bytes that are copied. Files over it get reflinks if the file system has them.
	Budget int64
	// Link stores the remaining files as hard links.
	Link bool
	// Progress is called periodically if copying takes long.
	Progress func(done, total int64)
}

// A Report says what a snapshot has done.
type Report struct {
	// Changed means that the snapshot differs from the last one, and Linked that it has new hard links.
	Changed, Linked bool
	// Unkept says that something may be NotKept.
	Unkept bool
	// Torn has the paths of the files that kept changing.
	Torn []string
}

// Take makes a snapshot, which becomes the latest. That keeps what it had of the folders
// that are not wanted. After an error the store is as it was.
func (s *Store) Take(ctx context.Context, opts Options) (root *Node, report Report, err error) {
	old, err := Load(s.Latest())
	if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, ErrDamaged) {
		return nil, report, err
	}
	s.made = map[string]bool{}
	s.sizes.Clear()
	defer func() {
		for path := range s.made {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	scan, err := s.newScanner(opts.Rules)
	if err != nil {
		return nil, report, err
	}
	if opts.Wanted != nil {
		scan.lists = func(dir string) bool { return opts.Wanted(s.folder+"/"+dir, true) }
	}
	if root, err = scan.scan(ctx, old); err == nil && scan.unkept.Load() {
		report, err = s.keep(ctx, scan, root, opts)
	}
	if err == nil {
		err = s.syncMade()
	}
	if err = errors.Join(err, scan.dir.Close()); err != nil {
		return nil, report, err
	}
	report.Unkept = scan.unkept.Load()
	report.Changed = !Identical(old, root)
	if report.Changed {
		err = s.saveLatest(root, scan)
	} else {
		root = old
	}
	if scan.lists != nil {
		root = root.narrowed(".", scan.lists)
	}
	return root, report, err
}

func (s *Store) saveLatest(root *Node, scan *scanner) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	} else if err := Save(s.Latest(), root); err != nil || scan.lists == nil {
		return err
	}
	// The file's time says when the rules were last applied to every folder.
	_ = os.Chtimes(s.Latest(), time.Time{}, scan.rules.since)
	return nil
}

func (s *Store) newScanner(rules Rules) (*scanner, error) {
	var since time.Time
	if latest, err := os.Stat(s.Latest()); err == nil {
		since = latest.ModTime()
	}
	filter, err := rules.in(s.folder, since)
	if err != nil {
		return nil, err
	}
	dir, err := OpenDir(s.folder, Read)
	return &scanner{store: s, dir: dir, rules: filter}, err
}

func (s *Store) keep(ctx context.Context, scan *scanner, root *Node, opts Options) (Report, error) {
	for _, name := range blobDirs {
		if err := os.MkdirAll(filepath.Join(s.dir, name), 0o700); err != nil {
			return Report{}, err
		}
	}
	hidden, err := opts.Hidden(func(path string) bool {
		name, inside := strings.CutPrefix(path, s.folder+"/")
		n := root.Find(name)
		// A file that is already stored has not changed, and stays stored.
		return inside && n != nil && (n.Kept == NotKept || n.IsDir() && n.Kept != Skipped) && (!n.IsDir() || scan.lists.has(name))
	})
	if err != nil {
		return Report{}, err
	}
	hide := newPathSet(s.folder, hidden)
	for dir, folder := range root.eachFolderIn(scan.lists) {
		if hide[dir] != nil || opts.Wanted != nil {
			s.skip(dir, folder, func(n *Node) bool {
				if n.IsDir() && !scan.lists.has(Join(dir, n.Name)) {
					return false // The last snapshot shares this node.
				}
				// Only reading a racy file shows that it is still the one that was stored.
				return hide.has(dir, n.Name) || opts.Wanted != nil && n.Kept == NotKept && !n.racy && !opts.Wanted(s.folder+"/"+Join(dir, n.Name), false)
			})
		}
	}
	k := &copier{store: s, dir: scan.dir, opts: opts, copyPlan: s.planCopies(root, opts.Budget)}
	err = k.keepAll(ctx, root.eachFolderIn(scan.lists))
	slices.Sort(k.report.Torn)
	return k.report, err
}

// skip marks some entries of a folder as left out.
func (s *Store) skip(dir string, folder *Node, skipped func(*Node) bool) {
	children := folder.Children()
	if !slices.ContainsFunc(children, skipped) {
		return
	}
	for _, child := range children {
		if skipped(child) {
			s.leaveOut(Join(dir, child.Name), child)
		}
	}
	*folder = *folder.With(children)
}

func (s *Store) leaveOut(path string, n *Node) {
	n.Kept, n.blob, n.offset, n.files, n.folders = Skipped, 0, 0, "", nil
	n.attributes, n.racy = "", false
	if n.IsDir() {
		// Its birth time identifies it after a rename.
		n.Modified = files.Born(s.folder + "/" + path)
	}
}

// Matches reports whether the folder is unchanged since a snapshot that was taken with these
// rules. It reads no file, writes nothing, and stops at the first difference.
func (s *Store) Matches(ctx context.Context, old *Node, rules Rules) bool {
	scan, err := s.newScanner(rules)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scan.differs = cancel
	root, err := scan.scan(ctx, old)
	return errors.Join(err, scan.dir.Close()) == nil && Identical(old, root)
}
