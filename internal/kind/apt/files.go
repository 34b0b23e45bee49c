package apt

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// Extract returns one small file of a .deb's part. A missing one is fs.ErrNotExist.
func Extract(deb io.ReaderAt, part, name string) (data []byte, err error) {
	err = ReadDeb(deb, part, func(r *tar.Reader) error {
		for {
			h, err := r.Next()
			if errors.Is(err, io.EOF) {
				return fs.ErrNotExist
			} else if err != nil {
				return err
			}
			if path.Clean(h.Name) == name {
				data, err = files.ReadAll(r, listing.MaxDocument)
				return err
			}
		}
	})
	return data, err
}

var setsAccess = text.Regexp(`\b(chmod|chown|chgrp|setcap|dpkg-statoverride)\b`)

func listDeb(_ pins.Artifact, f *io.SectionReader) (entries []listing.Entry, err error) {
	postinst, err := Extract(f, ControlPart, "postinst")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var words []string
	if setsAccess().Match(postinst) {
		words = strings.FieldsFunc(string(postinst), func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;()", r) })
	}
	err = ReadDeb(f, DataPart, func(r *tar.Reader) (err error) {
		entries, err = listing.Tar(r)
		return err
	})
	sums := map[string]string{}
	for i := range entries {
		e := &entries[i]
		if e.Type == tar.TypeLink {
			e.Type, e.SHA256, e.Link = tar.TypeReg, sums[e.Link], ""
		}
		sums[e.Path] = e.SHA256
		// Scripts written before /usr was merged say /bin/ping for /usr/bin/ping.
		e.Adjusted = slices.ContainsFunc([]string{e.Path, strings.TrimPrefix(e.Path, "/usr"), path.Base(e.Path)},
			func(name string) bool { return slices.Contains(words, name) })
	}
	return entries, err
}
