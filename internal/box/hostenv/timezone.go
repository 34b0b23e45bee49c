package hostenv

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

const (
	localTime = "/etc/localtime"
	maxZone   = 256 << 10
)

var zoneInPath = text.Regexp(`/zoneinfo[^/]*/(?:posix/)?(.+)`)

// addTimeZone passes the zone's data with its name, since the image lacks
// the old names, and its rules are as old as its pins.
func (s *Settings) addTimeZone(localTime string) {
	zone, set := s.Env["TZ"]
	if !set {
		if zone, set = os.LookupEnv("TZ"); !set {
			zone = localTime
		}
	}
	name := strings.TrimPrefix(zone, ":")
	file := filepath.Join(zoneDir(), name)
	if filepath.IsAbs(name) {
		file, _ = filepath.EvalSymlinks(name)
		name = contract.HostZone // The file may be a copy, and not a link.
		if match := zoneInPath().FindStringSubmatch(file); match != nil {
			name = match[1]
		} else if original := zoneCopiedTo(file); original != "" {
			name = original
		}
	}
	switch data, _ := files.Read(file, maxZone); {
	case zone == "", name == "UTC", name == "Etc/UTC": // as in the image
	case bytes.HasPrefix(data, []byte("TZif")) && filepath.IsLocal(name):
		s.Env["TZ"], s.TimeZone = filepath.Clean(name), data
	case set:
		// A rule such as EST5EDT,M3.2.0,M11.1.0 needs no data.
		s.Env["TZ"] = zone
	}
}

func zoneDir() string { return cmp.Or(os.Getenv("TZDIR"), "/usr/share/zoneinfo") }

// zoneCopiedTo names a zone of the host that has the same content as file, or returns "".
// Node goes by a zone's name, and ignores its data.
func zoneCopiedTo(file string) string {
	data, err := files.Read(file, maxZone)
	if err != nil {
		return ""
	}
	names := []string{"UTC"}
	table, _ := files.Read(filepath.Join(zoneDir(), "zone.tab"), maxZone)
	for line := range strings.Lines(string(table)) {
		if columns := strings.Fields(line); len(columns) >= 3 && !strings.HasPrefix(line, "#") {
			names = append(names, columns[2])
		}
	}
	for _, name := range names {
		path := filepath.Join(zoneDir(), name)
		if info, err := os.Stat(path); err == nil && info.Size() == int64(len(data)) {
			if other, _ := files.Read(path, maxZone); bytes.Equal(other, data) {
				return name
			}
		}
	}
	return ""
}
