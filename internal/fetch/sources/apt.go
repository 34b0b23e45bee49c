package sources

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

const (
	// defaultMirror has each of Debian's archives under its name.
	defaultMirror   = "https://cloudfront.debian.net"
	debianSnapshots = "https://snapshot.debian.org/archive"
	ubuntuSnapshots = "https://snapshot.ubuntu.com"
	// snapshotConnections is how many the snapshot archives allow before they throttle.
	snapshotConnections = 4
)

// Apt says where .debs and their indexes are.
type Apt struct {
	// Mirrors lists the roots of each archive's live copies, best first and
	// without a trailing slash. Ubuntu's archive has no default.
	Mirrors map[pins.Archive][]string
	// Snapshots replaces the snapshot archives with one that is laid out as
	// URL/ARCHIVE/TIME, or is "off". It is empty for the distributions' own.
	Snapshots string
}

// MirrorSetting is the variable that names a mirror of an archive.
func MirrorSetting(archive pins.Archive) string {
	if archive == pins.DebianSecurity {
		return "BOXBUILD_APT_SECURITY_MIRROR"
	}
	return "BOXBUILD_APT_MIRROR"
}

// Snapshot returns the root of an archive as it stood at a time such as
// "20261201T000000Z", or "" if there is no time or snapshots are off.
func (a Apt) Snapshot(archive pins.Archive, time string) string {
	root := a.snapshotRoot(archive)
	if root == "" || time == "" {
		return ""
	}
	return web.Join(root, string(archive)+"/"+time)
}

// Roots returns the mirrors of an archive, and then its snapshot at a time.
func (a Apt) Roots(archive pins.Archive, time string) []string {
	roots := slices.Clone(a.Mirrors[archive])
	if snapshot := a.Snapshot(archive, time); snapshot != "" {
		roots = append(roots, snapshot)
	}
	return roots
}

func (a Apt) snapshotRoot(archive pins.Archive) string {
	switch {
	case a.Snapshots == "off":
		return ""
	case a.Snapshots != "":
		return a.Snapshots
	case archive == pins.Ubuntu:
		return ubuntuSnapshots
	}
	return debianSnapshots
}

func (m machine) apt() (Apt, []web.Credential, error) {
	mirrors, err := m.aptMirrors()
	if err != nil {
		return Apt{}, nil, err
	}
	// The settings serve whichever box is built, so a user who builds both
	// sets them for each command.
	var ubuntu []string
	for _, archive := range []pins.Archive{pins.Debian, pins.DebianSecurity} {
		setting := MirrorSetting(archive)
		value := m.getenv(setting)
		if value == "" {
			continue
		}
		address, err := cleanAddress(value, setting)
		if err != nil {
			return Apt{}, nil, err
		}
		mirrors[archive] = []string{address}
		ubuntu = append(ubuntu, address)
		mirrors[pins.Ubuntu] = ubuntu
	}
	apt := Apt{Mirrors: mirrors, Snapshots: m.getenv("BOXBUILD_APT_SNAPSHOT")}
	if apt.Snapshots != "" && apt.Snapshots != "off" {
		if apt.Snapshots, err = cleanAddress(apt.Snapshots, `BOXBUILD_APT_SNAPSHOT (an address, or "off")`); err != nil {
			return Apt{}, nil, err
		}
	}
	logins, err := m.aptLogins()
	return apt, logins, err
}

// aptMirrors picks the distribution's own archives out of apt's sources, and
// adds the default mirror where that finds none for certain.
func (m machine) aptMirrors() (map[pins.Archive][]string, error) {
	entries, err := m.aptEntries()
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b aptEntry) int { return cmp.Compare(a.rank(), b.rank()) })
	mirrors, certain := map[pins.Archive][]string{}, map[pins.Archive]bool{}
	for _, entry := range entries {
		archive, ok := entry.archive()
		if !ok {
			continue
		}
		addresses, err := m.expandMirrorList(entry.uri)
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			// Other transports, such as cdrom: and tor+http:, work only in apt.
			address, err := cleanAddress(address, "")
			if err == nil && !isSnapshot(address) && !slices.Contains(mirrors[archive], address) {
				mirrors[archive] = append(mirrors[archive], address)
				certain[archive] = certain[archive] || entry.rank() == 0
			}
		}
	}
	for _, archive := range []pins.Archive{pins.Debian, pins.DebianSecurity} {
		if address := web.Join(defaultMirror, string(archive)); !certain[archive] && !slices.Contains(mirrors[archive], address) {
			mirrors[archive] = append(mirrors[archive], address)
		}
	}
	return mirrors, nil
}

// isSnapshot reports whether an address is a snapshot archive rather than a live mirror.
func isSnapshot(address string) bool {
	return strings.Contains(address, "//snapshot.debian.org/") || strings.Contains(address, "//snapshot.ubuntu.com/")
}

func (m machine) aptEntries() ([]aptEntry, error) {
	var entries []aptEntry
	for _, path := range m.aptFiles("sources.list") {
		parse := parseOneLine
		switch filepath.Ext(path) {
		case ".list":
		case ".sources":
			parse = parseDeb822
		default:
			continue
		}
		content, err := readConfig(path)
		if err != nil {
			return nil, err
		}
		entries = append(entries, parse(content)...)
	}
	return entries, nil
}

// aptFiles lists a file of /etc/apt and then those of its ".d" folder.
func (m machine) aptFiles(name string) []string {
	main := m.system("etc/apt/" + name)
	parts, _ := filepath.Glob(main + ".d/*")
	return append([]string{main}, parts...)
}

// expandMirrorList follows "mirror+file:", which cloud images and CI runners use.
func (m machine) expandMirrorList(uri string) ([]string, error) {
	path, ok := strings.CutPrefix(uri, "mirror+file:")
	if !ok {
		return []string{uri}, nil
	}
	content, err := readConfig(m.system(path))
	var addresses []string
	for line := range strings.Lines(content) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0][0] != '#' {
			addresses = append(addresses, fields[0])
		}
	}
	return addresses, err
}

func (m machine) aptLogins() ([]web.Credential, error) {
	var logins []web.Credential
	for _, path := range m.aptFiles("auth.conf") {
		if filepath.Ext(path) != ".conf" {
			continue
		}
		content, err := readConfig(path)
		if err != nil {
			return nil, err
		}
		for _, login := range parseNetrc(content) {
			// As in apt, a password goes over plain http only if the entry says so.
			prefix := login.machine
			if !strings.Contains(prefix, "://") {
				prefix = "https://" + prefix
			}
			logins = append(logins, web.Credential{Prefix: prefix, Authorization: web.Basic(login.user, login.password)})
		}
	}
	return logins, nil
}
