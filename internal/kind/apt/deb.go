package apt

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"strings"

	"pault.ag/go/debian/deb"

	"boxbuild/internal/files"
)

// The two tar archives in a .deb.
const (
	ControlPart = "control.tar"
	DataPart    = "data.tar"
)

// ReadDeb hands ControlPart or DataPart of a .deb to read, in any compression
// that dpkg writes.
func ReadDeb(file io.ReaderAt, part string, read func(*tar.Reader) error) error {
	members, err := deb.LoadAr(file)
	if err != nil {
		return fmt.Errorf("not a .deb: %w", err)
	}
	// The two parts come second and third, but for extensions that nobody uses.
	for range 16 {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("not a .deb: %w", err)
		}
		if !strings.HasPrefix(member.Name, part) {
			continue
		}
		r, err := files.Decompress(member.Data)
		if err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
		defer func() { _ = r.Close() }()
		return read(tar.NewReader(r))
	}
	return fmt.Errorf("the .deb has no %s", part)
}
