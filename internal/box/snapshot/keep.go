package snapshot

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

const (
	// maxTries limits the attempts to copy a file that keeps changing.
	maxTries         = 3
	progressInterval = time.Second
)

// A copier puts the files of a scan into the store.
type copier struct {
	store *Store
	dir   *Dir
	opts  Options
	copyPlan
	packer packer

	done atomic.Int64

	mu     sync.Mutex
	report Report
}

// wants reports whether a file has to be stored, or stored again.
func (k *copier) wants(folder, file *Node) bool {
	if !file.IsRegular() || file.Size == 0 {
		return false
	}
	over := k.over[groupOf(folder, file)]
	switch file.Kept {
	case Linked:
		return !over
	case Copied:
		return over && k.opts.Link || !over && k.wasteful[file.blob]
	}
	return file.Kept == NotKept
}

func (k *copier) keepAll(ctx context.Context, folders iter.Seq2[string, *Node]) error {
	type job struct {
		path   string
		folder *Node
	}
	var jobs []job
	var total int64
	for path, folder := range folders {
		before := total
		for file := range folder.eachFile() {
			if k.wants(folder, file) {
				total += max(1, file.diskUsage())
			}
		}
		if total > before {
			jobs = append(jobs, job{path, folder})
		}
	}
	defer k.showProgress(total)()
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for _, job := range jobs {
		workers.Go(func() error { return k.keepFolder(ctx, job.path, job.folder) })
	}
	return errors.Join(workers.Wait(), k.packer.close())
}

func (k *copier) showProgress(total int64) (stop func()) {
	stopped := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for pause := progressInterval; k.opts.Progress != nil; pause = min(2*pause, 5*progressInterval) {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
				k.opts.Progress(min(k.done.Load(), total), total)
			}
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
	}
}

func (k *copier) keepFolder(ctx context.Context, path string, folder *Node) error {
	fd, err := k.dir.Open(path)
	if files.Absent(err) {
		folder.files = ""
		return nil
	} else if err != nil {
		return nil // Its files stay NotKept.
	}
	defer func() { _ = unix.Close(fd) }()
	encoded := make([]byte, 0, 2*len(folder.files))
	for file := range folder.eachFile() {
		if k.wants(folder, file) {
			was := file.Kept
			if err := k.keepFile(ctx, fd, file, k.over[groupOf(folder, file)]); errors.Is(err, errGone) {
				continue
			} else if err != nil {
				return err
			}
			k.note(Join(path, file.Name), file, was)
		}
		encoded = file.appendEntry(encoded)
	}
	folder.files = string(encoded)
	return nil
}

func (k *copier) note(path string, file *Node, was Method) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.report.Linked = k.report.Linked || file.Kept == Linked && was != Linked
	if file.Torn {
		k.report.Torn = append(k.report.Torn, path)
	}
}

var (
	errGone       = errors.New("the file has gone")
	errUnreadable = errors.New("the file cannot be read")
)

// keepFile fails only if the store cannot be written. If it cannot store a file, the node is unchanged.
func (k *copier) keepFile(ctx context.Context, dir int, n *Node, over bool) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	source, err := openFileAt(dir, n.Name, unix.O_RDONLY)
	if files.Absent(err) {
		return errGone
	} else if err == nil {
		defer func() { _ = source.Close() }()
		if err := k.copyUntilStable(ctx, source, n, over); !errors.Is(err, errUnreadable) && !errors.Is(err, errNoClones) {
			return err
		}
	}
	k.done.Add(n.diskUsage())
	if k.opts.Link && n.Kept != Linked {
		k.store.link(dir, n)
	}
	if n.Kept == NotKept {
		n.blob, n.offset = 0, 0
	}
	return nil
}

// copyUntilStable copies a file, and tries again if it changed during the copy.
func (k *copier) copyUntilStable(ctx context.Context, source *os.File, n *Node, cloneOnly bool) error {
	for copied, try := *n, 1; ; try++ {
		started := time.Now()
		if err := k.copyOnce(ctx, source, &copied, cloneOnly); err != nil {
			return err
		}
		copied.attributes = readAttributes(int(source.Fd()))
		var st unix.Stat_t
		if err := unix.Fstat(int(source.Fd()), &st); err != nil {
			return errUnreadable
		}
		now := nodeOf(n.Name, &st)
		if !now.IsRegular() {
			return errUnreadable
		}
		copied.Torn = !copied.sameFile(&now) || copied.Changed != now.Changed
		if !copied.Torn || try == maxTries {
			copied.racy = started.UnixNano() < copied.Changed+tick(copied.Changed).Nanoseconds()
			*n = copied
			return nil
		}
		k.store.drop(&copied)
		copied = now
	}
}

// tick returns the coarsest resolution that a file's timestamp may have. Whole seconds may mean FAT.
func tick(stamp int64) time.Duration {
	if stamp%int64(time.Second) == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

var smallBuffers = sync.Pool{New: func() any { return new([packLimit]byte) }}

func (k *copier) copyOnce(ctx context.Context, source *os.File, n *Node, cloneOnly bool) error {
	touched := n.Kept == NotKept && n.blob != 0 && !cloneOnly
	n.Kept = Copied
	if n.Size == 0 || touched && k.store.equalTo(n, source) {
		k.done.Add(n.diskUsage())
		return nil
	}
	if cloneOnly || !n.packed() {
		if err := k.store.clone(source, n); err == nil || cloneOnly {
			return err
		}
		return k.store.copyLarge(ctx, source, n, &k.done)
	}
	buf := smallBuffers.Get().(*[packLimit]byte)
	defer smallBuffers.Put(buf)
	// A file that has shrunk is detected by its timestamps. The copy's size is what was read.
	size, err := source.ReadAt(buf[:n.Size], 0)
	if err != nil && err != io.EOF {
		return errUnreadable
	}
	n.Size = int64(size)
	k.done.Add(n.Size)
	return k.packer.add(k.store, n, buf[:size])
}
