package container

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/contract"
	boxmounts "boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// mountFolders mounts the main folders, and then what the spec adds and takes away.
func (e *Engine) mountFolders(b *Blueprint, main []Folder) error {
	for _, f := range main {
		b.Mounts = append(b.Mounts, Mount{Source: f.Source, Target: f.Target})
	}
	for _, m := range b.Spec.Mounts {
		if err := b.addMount(m); err != nil {
			return err
		}
	}
	for _, m := range b.Mounts {
		if err := e.checkSource(m.Source); err != nil {
			return err
		}
	}
	if err := b.planPrivate(main); err != nil {
		return err
	}
	for _, m := range b.Mounts {
		b.bind(m.Source, m.Target, m.ReadOnly)
		if err := b.protect(m); err != nil {
			return err
		}
	}
	if err := e.hideAll(b); err != nil {
		return err
	}
	for _, f := range b.Spec.files() {
		if err := e.give(b, f.content, f.target); err != nil {
			return err
		}
	}
	return nil
}

// A specFile is a file in the box whose content the spec holds.
type specFile struct {
	name, target string
	content      []byte
}

func (s Spec) files() []specFile {
	return slices.DeleteFunc([]specFile{
		{"certificates", contract.HostCertificates, s.Certificates},
		{"time-zone", path.Join(contract.TimeZones, s.Env["TZ"]), s.TimeZone},
	}, func(f specFile) bool { return len(f.content) == 0 })
}

// Folders returns mounts as the guards take them.
func Folders(mounts []Mount) (folders boxmounts.Folders) {
	for _, m := range mounts {
		folders = append(folders, Folder{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return folders
}

// Writable returns the folders that the box can change, and so the git guard's.
func Writable(mounts []Mount) (folders []Folder) {
	for _, m := range mounts {
		if !m.ReadOnly {
			folders = append(folders, Folder{Source: m.Source, Target: m.Target})
		}
	}
	return folders
}

func (b *Blueprint) addMount(m Mount) (err error) {
	if m.Source, err = ResolveFolder(m.Source); err != nil {
		return err
	}
	// What is hidden or guarded in one would be open in the other.
	for _, other := range b.Mounts {
		if files.Nested(other.Source, m.Source) {
			return fault.Invalid("cannot mount %s, which overlaps %s, mounted at %s; mount only the outer one", m.Source, other.Source, other.Target)
		}
	}
	m.Target = path.Clean(m.Target)
	b.Mounts = append(b.Mounts, m)
	return nil
}

// checkSource refuses a folder through which the box could reach boxbuild or the
// engine. Read-only is no help: a socket takes connections all the same.
func (e *Engine) checkSource(source string) error {
	if files.Nested(source, files.RealPath(e.StateDir)) {
		return fault.Invalid("%s holds boxbuild's own records (%s), which the box must not reach; mount another folder, or set XDG_STATE_HOME", source, e.StateDir)
	}
	if files.Within("/proc", source) || files.Within("/sys", source) || source == "/dev" {
		return fault.Invalid("refusing to mount %s, which leads to the host's processes and devices; mount another folder", source)
	}
	for _, socket := range []string{strings.TrimPrefix(e.Client.Host(), "unix://"), "/var/run/docker.sock"} {
		if path.IsAbs(socket) && files.Within(source, files.RealPath(socket)) {
			return fault.Invalid("refusing to mount %s, which holds the engine's socket %s and so the whole host; mount another folder", source, socket)
		}
	}
	return nil
}

func validateTargets(mounts []Mount) error {
	if len(mounts) > maxMounts {
		return fault.Invalid("%d mounts are over the limit of %d; mount the folder that holds them", len(mounts), maxMounts)
	}
	taken := slices.Clone(contract.Reserved)
	for _, m := range mounts {
		target := path.Clean(m.Target)
		if m.Source == "" || !path.IsAbs(target) || !utf8.ValidString(target) || strings.ContainsFunc(target, unicode.IsControl) {
			return fault.Invalid("cannot mount %q at %q: a mount needs a folder, and an absolute path in the box, such as /data", m.Source, m.Target)
		}
		if i := slices.IndexFunc(taken, func(used string) bool { return files.Nested(used, target) }); i >= 0 {
			return fault.Invalid("cannot mount %s at %s, since the box uses %s; choose another path, such as /data or /mnt/data", m.Source, target, taken[i])
		}
		taken = append(taken, target)
	}
	return nil
}

// bind uses Mounts and not Binds, whose syntax has no room for a colon in a
// name, and which makes a missing source as root. A target is mounted once, and
// in whatever order they come, no mount opens what another hides or keeps read-only.
func (b *Blueprint) bind(source, target string, readOnly bool) {
	if b.hides(target) || b.isPrivate(target) {
		return
	}
	for _, m := range b.Host.Mounts {
		readOnly = readOnly || m.ReadOnly && files.Within(m.Target, target)
	}
	b.Host.Mounts = slices.DeleteFunc(b.Host.Mounts, func(m mount.Mount) bool { return m.Target == target })
	for i, m := range b.Host.Mounts {
		b.Host.Mounts[i].ReadOnly = m.ReadOnly || readOnly && files.Within(target, m.Target)
	}
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: readOnly})
}
