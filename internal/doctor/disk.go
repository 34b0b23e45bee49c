package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"boxbuild/internal/dirs"
)

// A disk is a place that boxbuild fills.
type disk struct {
	name string
	// With less than minimum bytes free the work fails, and with less than recommended it soon will.
	minimum, recommended uint64
	fix                  string
}

var (
	cacheDisk  = disk{"cache-disk", 300 * units.MiB, units.GiB, "make room, or set XDG_CACHE_HOME to a folder that you can write to"}
	stateDisk  = disk{"state-disk", units.MiB, 100 * units.MiB, "make room, or set XDG_STATE_HOME to a folder that you can write to"}
	engineDisk = disk{"engine-disk", units.GiB, 5 * units.GiB, "make room; 'docker system df' or 'podman system df' shows what takes it"}
)

func (h host) disks() []Finding {
	return []Finding{h.engineSpace(), cacheDisk.examineFolder(dirs.Cache()), stateDisk.examineFolder(dirs.State())}
}

func (h host) engineSpace() Finding {
	switch {
	case h.err != nil:
		return noEngine(engineDisk.name)
	case h.remote || h.facts.Desktop || runtime.GOOS != "linux" || existing(h.facts.RootDir) != h.facts.RootDir:
		return Finding{engineDisk.name, Skipped, "the engine's storage cannot be seen from here; a box needs about 2 GiB of it", ""}
	}
	return engineDisk.freeSpace(h.facts.RootDir)
}

// examineFolder examines a folder that boxbuild itself writes to.
func (d disk) examineFolder(folder string, err error) Finding {
	if err != nil {
		return Finding{d.name, Failed, err.Error(), d.fix}
	}
	nearest := existing(folder)
	// With the slash, a file in the way is an error too.
	if err := unix.Access(nearest+"/", unix.W_OK|unix.X_OK); err != nil {
		return Finding{d.name, Failed, fmt.Sprintf("cannot write to %s: %v", nearest, err), d.fix}
	}
	return d.freeSpace(folder)
}

func (d disk) freeSpace(folder string) Finding {
	var stat unix.Statfs_t
	if err := unix.Statfs(existing(folder), &stat); err != nil {
		return Finding{d.name, Skipped, fmt.Sprintf("cannot measure %s: %v", folder, err), ""}
	}
	free := stat.Bavail * uint64(stat.Bsize)
	f := Finding{d.name, OK, fmt.Sprintf("%s free for %s", units.BytesSize(float64(free)), folder), ""}
	switch {
	case free < d.minimum:
		f.Status, f.Fix = Failed, d.fix
	case free < d.recommended:
		f.Status, f.Fix = Warning, d.fix
	}
	return f
}

// existing returns the path, or the nearest folder above it that exists.
func existing(path string) string {
	for {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}
