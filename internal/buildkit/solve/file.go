package solve

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/files"
)

// File writes the result as a tar archive, which appears only when it is complete.
type File struct {
	// Format is "oci" or "docker".
	Format      string
	Path        string
	Refs        []string
	Compression string

	pending *files.Pending
}

// Open makes sure that the file can be written, before the build starts.
// Call Close afterwards.
func (d *File) Open() (err error) {
	if info, err := os.Stat(d.Path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write the image to %s: it is not a plain file; give a file's name as dest", d.Path)
	}
	if d.pending, err = files.Create(d.Path, 0o644); err != nil {
		return fmt.Errorf("cannot write the image to %s: %w", d.Path, err)
	}
	return nil
}

// Close removes what a failed build has written.
func (d *File) Close() {
	if d.pending != nil {
		_ = d.pending.Cleanup()
	}
}

func (d *File) exporter(*builder.Builder) client.ExportEntry {
	// A solve that is repeated must not add to what the last one wrote.
	d.Close()
	err := d.Open()
	output := keptOpen{d.pending}

	attrs := imageAttrs(d.Compression)
	attrs["name"], attrs["oci-mediatypes"] = strings.Join(d.Refs, ","), strconv.FormatBool(d.Format == client.ExporterOCI)
	return client.ExportEntry{Type: d.Format, Attrs: attrs, Output: func(map[string]string) (io.WriteCloser, error) { return output, err }}
}

// keptOpen leaves the closing to deliver.
type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

func (d *File) deliver(context.Context, *Request, *Result) error {
	return d.pending.CloseAtomicallyReplace()
}
