package hostenv

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"boxbuild/internal/files"
)

const (
	localTime = "/etc/localtime"
	maxZone   = 256 << 10
	// unnamedZone is the name of a zone whose file is a copy, and not a link.
	unnamedZone = "Host"
)

var zoneInPath = regexp.MustCompile(`/zoneinfo[^/]*/(?:posix/)?(.+)`)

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
	file := filepath.Join(cmp.Or(os.Getenv("TZDIR"), "/usr/share/zoneinfo"), name)
	if filepath.IsAbs(name) {
		file, _ = filepath.EvalSymlinks(name)
		name = unnamedZone
		if match := zoneInPath.FindStringSubmatch(file); match != nil {
			name = match[1]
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
