package file

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"boxbuild/internal/files"
)

const (
	// maxFileBytes bounds a file from an address, and maxArchiveBytes the unpacked archive around it.
	maxFileBytes    = 512 << 20
	maxArchiveBytes = 8 << 30
)

var errNoMember = errors.New("the archive has no such file")

// content is what a download becomes in the image.
func content(download *io.SectionReader, member string) ([]byte, error) {
	if member == "" {
		return files.ReadAll(io.NewSectionReader(download, 0, download.Size()), maxFileBytes)
	}
	return extract(download, member)
}

// extract takes the file with a path, or else the only one whose path ends so:
// the folder at the top of an archive tends to have the version in its name.
func extract(archive *io.SectionReader, member string) (data []byte, err error) {
	member = path.Join("/", member)
	var exact bool
	var matches, others []string
	err = eachFile(archive, func(name string, r io.Reader) (err error) {
		name = path.Join("/", name)
		switch {
		case name == member || !exact && strings.HasSuffix(name, member) && len(matches) < 2:
			exact, matches = name == member, append(matches, name[1:])
			data, err = files.ReadAll(r, maxFileBytes)
		case len(others) < 8:
			others = append(others, name[1:])
		}
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read it as a zip or tar archive: %w", err)
	case len(matches) == 0:
		return nil, fmt.Errorf("%w as %q (a link does not count); its first files are %.100q", errNoMember, member[1:], others)
	case len(matches) > 1 && !exact:
		return nil, fmt.Errorf("the member %q could be %.200q or %.200q; give its whole path", member[1:], matches[0], matches[1])
	}
	return data, nil
}

func eachFile(archive *io.SectionReader, visit func(name string, r io.Reader) error) error {
	magic := make([]byte, 4)
	_, _ = archive.ReadAt(magic, 0)
	if string(magic) == "PK\x03\x04" {
		return eachInZip(archive, visit)
	}
	return files.WalkTar(io.NewSectionReader(archive, 0, archive.Size()), maxArchiveBytes, func(h *tar.Header, r io.Reader) error {
		if h.Typeflag != tar.TypeReg {
			return nil
		}
		return visit(h.Name, r)
	})
}

func eachInZip(archive *io.SectionReader, visit func(name string, r io.Reader) error) error {
	zipped, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return err
	}
	for _, f := range zipped.File {
		if !f.Mode().IsRegular() {
			continue
		}
		r, err := f.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(visit(f.Name, r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}
