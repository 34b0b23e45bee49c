// Package debfile reads the files that a .deb installs.
package debfile

import (
	"archive/tar"
	"io"

	"pault.ag/go/debian/deb"
)

// Walk visits each entry of the package's data archive, in whatever compression.
func Walk(path string, visit func(*tar.Header, io.Reader) error) error {
	pkg, closer, err := deb.LoadFile(path)
	if err != nil {
		return err
	}
	defer func() { _ = closer() }()
	for {
		header, err := pkg.Data.Next()
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = visit(header, pkg.Data)
		}
		if err != nil {
			return err
		}
	}
}
