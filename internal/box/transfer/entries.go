package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"boxbuild/internal/fault"
)

// maxName is the longest path that Linux takes.
const maxName = 4096

// plainHeader keeps an entry's type, permissions, time and link, and so drops its owner,
// its setuid and setgid bits and its extended attributes.
func plainHeader(h *tar.Header, name string) *tar.Header {
	plain := &tar.Header{Typeflag: h.Typeflag, Name: name, Mode: h.Mode & int64(fs.ModePerm), ModTime: h.ModTime, Format: tar.FormatPAX}
	switch h.Typeflag {
	case tar.TypeReg:
		plain.Size = h.Size
	case tar.TypeSymlink, tar.TypeLink:
		plain.Linkname = h.Linkname
	}
	return plain
}

func (r *Result) count(h *tar.Header) {
	if h.Typeflag != tar.TypeDir {
		r.Files++
		r.Bytes += h.Size
	}
}

// readEntries visits the files, folders and symlinks in a stream from the box, with plain headers.
// The first is the source itself, named ".". Each other has a new name in a folder that came before
// it, so that none leads out of the source or through a symlink. It returns once the program has ended.
func readEntries(stream io.Reader, result *Result, visit func(h *tar.Header, content io.Reader) error) error {
	isFolder := map[string]bool{}
	for entries := tar.NewReader(stream); ; {
		h, err := entries.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil {
			break
		}
		name := strings.TrimSuffix(strings.TrimPrefix(h.Name, "./"), "/")
		if len(isFolder) == 0 {
			name = "."
		} else if _, seen := isFolder[name]; seen || len(name) > maxName || !isClean(name) || !isFolder[path.Dir(name)] {
			return fmt.Errorf("the sandbox sent the path %.200q, which cannot be part of the copy", h.Name)
		}
		isFolder[name] = h.Typeflag == tar.TypeDir

		switch {
		case h.Typeflag == tar.TypeDir, h.Typeflag == tar.TypeReg, h.Typeflag == tar.TypeSymlink:
			if err := visit(plainHeader(h, name), entries); err != nil {
				return err
			}
		case name == ".":
			return errSpecialSource
		default:
			result.skip(name, Special)
		}
	}
	if err := awaitEnd(stream); err != nil {
		return err
	}
	if len(isFolder) == 0 {
		return errSpecialSource // tar leaves out a socket.
	}
	return nil
}

var errSpecialSource = fault.Invalid("the source is a device, pipe or socket; only files, folders and symlinks are copied")

// isClean is fs.ValidPath for names that need not be UTF-8.
func isClean(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "?")) }
