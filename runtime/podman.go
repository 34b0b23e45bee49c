package runtime

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
)

// keepID maps the user of a rootless Podman to the same uid in the box.
const keepID = "keep-id"

// csvSpecial are the characters that Podman misreads in Mounts, which it joins
// into a line of CSV without quoting. What follows a comma becomes an option of
// the mount, and some of the names here are of the box's choosing.
const csvSpecial = ",\"\r\n"

// respellForPodman moves such mounts to Binds, where only a colon is special. A
// source with a colon is named through a link.
func (e *Engine) respellForPodman(host *container.HostConfig) error {
	var kept []mount.Mount
	for _, m := range host.Mounts {
		if m.Type != mount.TypeBind || !strings.ContainsAny(m.Source+m.Target, csvSpecial) {
			kept = append(kept, m)
			continue
		}
		if strings.Contains(m.Target, ":") {
			return invalidf("Podman cannot mount %q, whose path holds both a colon and a comma, quote or line break; rename it", m.Source)
		}
		if strings.Contains(m.Source, ":") {
			link := filepath.Join(e.stateDir, sharedDir, fmt.Sprintf("link-%x", sha256.Sum256([]byte(m.Source))))
			if strings.Contains(link, ":") {
				return invalidf("Podman cannot mount %q while XDG_STATE_HOME holds a colon; rename either", m.Source)
			}
			if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
				return recordsError(err)
			}
			if err := os.Symlink(m.Source, link); err != nil && !errors.Is(err, fs.ErrExist) {
				return recordsError(err)
			}
			m.Source = link
		}
		mode := "rw"
		if m.ReadOnly {
			mode = "ro"
		}
		host.Binds = append(host.Binds, m.Source+":"+m.Target+":"+mode)
	}
	host.Mounts = kept
	return nil
}
