package keeper

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A notifier receives inotify events for some folders. fsnotify is not used, since it reports
// neither when a write is complete nor that every event so far has been delivered.
type notifier struct {
	// ready has a value when take has something.
	ready chan struct{}

	mu       sync.Mutex
	fd       int
	file     *os.File
	capacity int
	dirs     map[int32]string
	ids      map[string]int32
	pending  changes
	batch    []byte
}

// watchShare leaves most of a user's watches to editors and to other boxes.
const (
	watchShare = 8
	maxWatches = 8192
)

// newNotifier returns one that watches nothing if inotify is not available.
func newNotifier() *notifier {
	n := &notifier{ready: make(chan struct{}, 1), dirs: map[int32]string{}, ids: map[string]int32{}, batch: make([]byte, 16<<10)}
	var err error
	if n.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return n
	}
	setting, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(setting)))
	n.capacity, n.file = min(max(limit, maxWatches)/watchShare, maxWatches), os.NewFile(uintptr(n.fd), "inotify")
	if conn, err := n.file.SyscallConn(); err == nil {
		// This waits for events until the file is closed.
		go func() { _ = conn.Read(func(uintptr) bool { n.drain(); return false }) }()
	}
	return n
}

// add reports whether a folder is watched.
func (n *notifier) add(dir string) bool {
	const events = unix.IN_CREATE | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM | unix.IN_DELETE | unix.IN_MOVE_SELF
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.ids[dir]; known || len(n.ids) >= n.capacity {
		return known
	}
	id, err := unix.InotifyAddWatch(n.fd, dir, events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_EXCL_UNLINK)
	if err != nil {
		return err == unix.ENOENT
	}
	// A folder that has moved keeps its watch.
	delete(n.ids, n.dirs[int32(id)])
	n.dirs[int32(id)], n.ids[dir] = dir, int32(id)
	return true
}

func (n *notifier) watches(dir string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, known := n.ids[dir]
	return known
}

// take returns all that has happened since the last call.
func (n *notifier) take() changes {
	n.drain()
	n.mu.Lock()
	defer n.mu.Unlock()
	pending := n.pending
	n.pending = changes{}
	return pending
}

func (n *notifier) drain() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.capacity > 0 {
		size, _ := unix.Read(n.fd, n.batch)
		if size <= 0 {
			return
		}
		for rest := n.batch[:size]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			n.note(int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]), unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]))
			rest = rest[end:]
		}
		select {
		case n.ready <- struct{}{}:
		default:
		}
	}
}

func (n *notifier) note(id int32, mask uint32, name string) {
	dir, known := n.dirs[id]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		n.pending.lost = true
	case !known:
	case mask&(unix.IN_IGNORED|unix.IN_MOVE_SELF) != 0:
		// The next sweep finds the folders that have moved with it, under their new paths.
		_, _ = unix.InotifyRmWatch(n.fd, uint32(id))
		delete(n.dirs, id)
		for path := range n.ids {
			if path == dir || mask&unix.IN_MOVE_SELF != 0 && strings.HasPrefix(path, dir+"/") {
				delete(n.ids, path)
			}
		}
	default:
		n.pending.add(dir+"/"+name, mask&(unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO) != 0)
		n.pending.folders = n.pending.folders || mask&unix.IN_ISDIR != 0 && mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0
	}
}

// close does not wait for the kernel, which takes some 10 ms to free the watches.
func (n *notifier) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.capacity > 0 {
		n.capacity = 0
		go func() { _ = n.file.Close() }()
	}
}
