package conda

import (
	"archive/tar"
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
)

// maxInfo bounds a package's list of its files. Go's, with 15,000, has 4 MB.
const maxInfo = 128 << 20

// A placeholder is the prefix that a file was built with.
type placeholder struct {
	Path string `json:"_path"`
	Text string `json:"prefix_placeholder"`
	Mode string `json:"file_mode"`
}

// info is what a package says about installing it.
type info struct {
	placeholders map[string]placeholder
	entryPoints  []string
}

func readInfo(file string, f *io.SectionReader) (info, error) {
	var metadata struct {
		Paths  []placeholder
		Noarch struct {
			EntryPoints []string `json:"entry_points"`
		}
	}
	err := walk(file, f, "info", func(name string, _ *tar.Header, content io.Reader) error {
		if name != "info/paths.json" && name != "info/link.json" {
			return nil
		}
		return json.NewDecoder(files.Limit(content, maxInfo)).Decode(&metadata)
	})
	found := info{placeholders: map[string]placeholder{}, entryPoints: metadata.Noarch.EntryPoints}
	for _, p := range metadata.Paths {
		found.placeholders[p.Path] = p
	}
	return found, err
}

// walk visits the members of a .conda's "info" or "pkg" part. A .tar.bz2 has both in one.
func walk(file string, f *io.SectionReader, part string, visit func(name string, h *tar.Header, content io.Reader) error) error {
	packed := io.Reader(io.NewSectionReader(f, 0, f.Size()))
	if strings.HasSuffix(file, ".conda") {
		outer, err := zip.NewReader(f, f.Size())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(outer.File, func(member *zip.File) bool { return strings.HasPrefix(member.Name, part+"-") })
		if i < 0 {
			return fmt.Errorf("it has no %s part", part)
		}
		inner, err := outer.File[i].Open()
		if err != nil {
			return err
		}
		defer func() { _ = inner.Close() }()
		packed = inner
	}
	return files.WalkTar(packed, listing.MaxBytes, func(h *tar.Header, content io.Reader) error {
		if !filepath.IsLocal(h.Name) {
			return fmt.Errorf("%.200q lies outside the prefix", h.Name)
		}
		if err := visit(path.Clean(h.Name), h, content); err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
		return nil
	})
}
