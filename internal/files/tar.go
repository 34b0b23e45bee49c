package files

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
)

// WalkTar visits each member of a tar archive, in any compression that
// [Decompress] reads. It fails once the archive has given more than limit bytes.
func WalkTar(r io.Reader, limit int64, visit func(h *tar.Header, content io.Reader) error) error {
	plain, err := Decompress(r)
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	for members := tar.NewReader(Limit(plain, limit)); ; {
		h, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("it is truncated, or is not a tar file: %w", err)
		}
		if err := visit(h, members); err != nil {
			return err
		}
	}
}
