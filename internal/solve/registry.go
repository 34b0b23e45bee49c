package solve

import (
	"context"
	"strings"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/builder"
)

// Registry pushes the result, with Docker's credentials and helpers.
type Registry struct {
	Refs        []string
	Compression string
}

func (d Registry) exporter(*builder.Builder) client.ExportEntry {
	attrs := imageAttrs(d.Compression)
	attrs["name"], attrs["push"], attrs["store"], attrs["unpack"] = strings.Join(d.Refs, ","), "true", "false", "false"
	return client.ExportEntry{Type: client.ExporterImage, Attrs: attrs}
}

func (Registry) deliver(context.Context, *Request, *Result) error { return nil }

func imageAttrs(compression string) map[string]string {
	return map[string]string{
		"oci-mediatypes": "true",
		"compression":    compression,
		// Otherwise a layer keeps whatever compression it was first exported with.
		"force-compression": "true",
	}
}
