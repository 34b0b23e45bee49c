package apt

import "boxbuild/pins"

// A distribution is the suites that a box installs from.
type distribution struct {
	title      string
	keyring    []byte
	components []string
	// optional components are read on request.
	optional []string
	suites   []suite
}

type suite struct {
	archive  pins.Archive
	name     string
	security bool
}

// distributions is keyed by the name of the box.
var distributions = map[string]distribution{
	"debian-13": {
		title: "Debian 13", keyring: debianKeyring, components: []string{"main"},
		optional: []string{"contrib", "non-free", "non-free-firmware"},
		suites: []suite{
			{pins.Debian, "trixie", false},
			{pins.Debian, "trixie-updates", false},
			{pins.DebianSecurity, "trixie-security", true},
		},
	},
	"ubuntu-24.04": {
		title: "Ubuntu 24.04", keyring: ubuntuKeyring, components: []string{"main", "universe"},
		optional: []string{"multiverse", "restricted"},
		suites: []suite{
			{pins.Ubuntu, "noble", false},
			{pins.Ubuntu, "noble-updates", false},
			{pins.Ubuntu, "noble-security", true},
		},
	},
}

var architectures = map[pins.Platform]string{pins.AMD64: "amd64", pins.ARM64: "arm64"}

// MainSuite says where the bulk of a box's packages are listed.
func MainSuite(box string) (archive pins.Archive, name string, known bool) {
	d, known := distributions[box]
	if !known {
		return "", "", false
	}
	return d.suites[0].archive, d.suites[0].name, true
}
