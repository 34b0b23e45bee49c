package pins

import "errors"

// DefaultBox is the box that is built when none is named.
const DefaultBox = "debian-13"

// Lookup returns the locked contents of a box on a platform.
func Lookup(name string, p Platform) (Box, error) {
	return Box{}, errors.New("no box is locked: run `make pins`")
}
