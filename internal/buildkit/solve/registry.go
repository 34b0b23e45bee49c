package solve

import (
	"context"
	"strings"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/buildkit/builder"
)

// Registry pushes the result, with Docker's credentials and helpers.
type Registry struct {
	Refs        []string
	Compression string
	// ByDigest gives it no tag. Refs then has one repository.
	ByDigest bool
}

func (d Registry) exporter(*builder.Builder) client.ExportEntry {
	attrs := imageAttrs(d.Compression)
	attrs["name"], attrs["push"], attrs["store"], attrs["unpack"] = strings.Join(d.Refs, ","), "true", "false", "false"
	if d.ByDigest {
		attrs["push-by-digest"] = "true"
	}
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
