package listing

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

// MaxFolders bounds a walk, at several times the largest monorepos.
const MaxFolders = 2_000_000

// settleTime is longer than the tick of any file system's clock. A folder that
// changed more recently could change again under the same stamp.
var settleTime = 2 * time.Second

// listing is what matters of one folder's entries, with those of its subfolders.
type listing struct {
	Name string
	// Inode and Changed identify the state that was listed. Changed is 0 if that cannot be relied on.
	Inode   uint64
	Changed int64
	// Marks are the names that are worth a closer look, as the marker spells them.
	Marks []string
	// Subfolders are sorted by name.
	Subfolders []*listing

	unreadable bool
	entries    int64
}

// walker visits every folder of a tree and follows no link. Nothing is skipped,
// not node_modules and not .git: an index entry can send git to any folder.
//
// Listing a large tree twice a run would be slow. So a folder whose change
// time is as before, which unlike the modification time cannot be set, is
// not listed again.
type walker struct {
	mark    Marker
	device  uint64
	settled int64
	workers chan struct{}
	wg      sync.WaitGroup

	visited, listed atomic.Int64
}

func walk(root string, mark Marker, previous *listing) (*listing, *walker) {
	w := &walker{mark: mark, workers: make(chan struct{}, runtime.GOMAXPROCS(0)-1)}
	var st unix.Stat_t
	if unix.Stat(root, &st) == nil && keepsChangeTimes(root) {
		w.device, w.settled = uint64(st.Dev), time.Now().Add(-settleTime).UnixNano()
	}
	top := &listing{}
	w.visit(root, top, previous)
	w.wg.Wait()
	return top, w
}

func (w *walker) visit(dir string, l, previous *listing) {
	if w.visited.Add(1) > MaxFolders {
		return
	}
	var st unix.Stat_t
	if err := unix.Lstat(dir, &st); err != nil {
		l.unreadable = !files.Absent(err)
		return
	}
	l.Inode = st.Ino
	if changed := st.Ctim.Nano(); changed < w.settled && uint64(st.Dev) == w.device {
		l.Changed = changed
	}
	if previous != nil && l.Changed != 0 && l.Changed == previous.Changed && l.Inode == previous.Inode {
		l.Marks = previous.Marks
		for _, sub := range previous.Subfolders {
			l.Subfolders = append(l.Subfolders, &listing{Name: sub.Name})
		}
	} else if err := l.read(dir, w.mark); err != nil {
		l.unreadable, l.Changed = !files.Absent(err), 0
	} else if l.Changed != 0 {
		w.listed.Add(folderCost + l.entries)
	}
	for _, sub := range l.Subfolders {
		subdir, before := dir+"/"+sub.Name, previous.subfolder(sub.Name)
		if before != nil && len(before.Subfolders) == 0 {
			w.visit(subdir, sub, before) // too little work to hand over
			continue
		}
		select {
		case w.workers <- struct{}{}:
			w.wg.Go(func() {
				w.visit(subdir, sub, before)
				<-w.workers
			})
		default:
			w.visit(subdir, sub, before)
		}
	}
}

func (l *listing) read(dir string, markOf Marker) error {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	for err == syscall.EINTR {
		fd, err = unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return err
	}
	// os.Open would offer each folder to the poller, which triples the system calls.
	f := os.NewFile(uintptr(fd), dir)
	defer func() { _ = f.Close() }()
	for err == nil {
		var entries []os.DirEntry
		entries, err = f.ReadDir(1024)
		l.entries += int64(len(entries))
		for _, entry := range entries {
			if entry.IsDir() {
				l.Subfolders = append(l.Subfolders, &listing{Name: entry.Name()})
			}
			if mark, ok := markOf(entry.Name()); ok {
				l.Marks = append(l.Marks, mark)
			}
		}
	}
	slices.SortFunc(l.Subfolders, func(a, b *listing) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(l.Marks)
	if err == io.EOF {
		return nil
	}
	return err
}

func (l *listing) subfolder(name string) *listing {
	if l == nil {
		return nil
	}
	i, ok := slices.BinarySearchFunc(l.Subfolders, name, func(sub *listing, name string) int { return strings.Compare(sub.Name, name) })
	if !ok {
		return nil
	}
	return l.Subfolders[i]
}

// collect appends the folders that have marks or could not be listed.
func (l *listing) collect(dir string, found []Folder) []Folder {
	if len(l.Marks) > 0 || l.unreadable {
		found = append(found, Folder{Path: dir, Marks: l.Marks, Unreadable: l.unreadable})
	}
	for _, sub := range l.Subfolders {
		if len(sub.Subfolders) > 0 || len(sub.Marks) > 0 || sub.unreadable {
			found = sub.collect(dir+"/"+sub.Name, found)
		}
	}
	return found
}
