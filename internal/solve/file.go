package solve

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/builder"
)

// File writes the result as a tar archive, which appears only when it is whole.
type File struct {
	// Format is "oci" or "docker".
	Format      string
	Path        string
	Refs        []string
	Compression string

	partial *os.File
}

// Open makes sure that the file can be written, before a build is spent on it.
// Call Close afterwards.
func (d *File) Open() (err error) {
	if info, err := os.Stat(d.Path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write the image to %s: it is not a plain file; give a file's name as dest", d.Path)
	}
	if d.partial, err = os.CreateTemp(filepath.Dir(d.Path), ".boxbuild-*.partial"); err != nil {
		return fmt.Errorf("cannot write the image to %s: %w", d.Path, err)
	}
	return d.partial.Chmod(0o644)
}

// Close removes what a failed build has written.
func (d *File) Close() {
	_ = d.partial.Close()
	_ = os.Remove(d.partial.Name())
}

func (d *File) exporter(*builder.Builder) client.ExportEntry {
	attrs := imageAttrs(d.Compression)
	attrs["name"], attrs["oci-mediatypes"] = strings.Join(d.Refs, ","), strconv.FormatBool(d.Format == client.ExporterOCI)
	return client.ExportEntry{Type: d.Format, Attrs: attrs, Output: func(map[string]string) (io.WriteCloser, error) {
		return d.partial, nil
	}}
}

func (d *File) deliver(context.Context, *Request, *Result) error {
	return os.Rename(d.partial.Name(), d.Path)
}
