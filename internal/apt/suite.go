package apt

import "boxbuild/pins"

// MainSuite says where the bulk of a box's packages are listed.
func MainSuite(box string) (archive pins.Archive, name string, known bool) {
	d, known := distributions[box]
	if !known {
		return "", "", false
	}
	return d.suites[0].archive, d.suites[0].name, true
}
