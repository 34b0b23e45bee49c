package solve

import (
	"context"
	"fmt"
	"io"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/docker/go-units"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/util/contentutil"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/engine/images"
)

// Engine loads the result into a container engine: uncompressed, and without
// the leading layers that the engine holds.
type Engine struct {
	Store *images.Store
	// Refs are the tags that the image gets once it is completely loaded.
	Refs []string

	// held is what the engine had when the build began, and loaded what early
	// loads have added.
	held   func() images.Held
	loaded images.Held
}

func (d *Engine) exporter(b *builder.Builder) client.ExportEntry {
	if !b.InEngine {
		return packed{}.exporter(b)
	}
	attrs := imageAttrs("uncompressed")
	attrs["name"], attrs["unpack"] = images.FullName(d.exportedRef()), "true"
	return client.ExportEntry{Type: client.ExporterImage, Attrs: attrs}
}

// exportedRef is the image's first name where the builder is the engine's own.
func (d *Engine) exportedRef() string { return images.LoadingRef(digest.FromString(d.Refs[0])) }

// packed has BuildKit make every blob and send none, so that only those are read that an engine lacks.
type packed struct{}

func (packed) exporter(*builder.Builder) client.ExportEntry {
	attrs := imageAttrs("uncompressed")
	attrs["tar"] = "false"
	return client.ExportEntry{Type: client.ExporterOCI, Attrs: attrs, OutputStore: fullStore{contentutil.NewBuffer()}}
}

func (packed) deliver(context.Context, *Request, *Result) error { return nil }

// fullStore claims to hold every blob.
type fullStore struct{ contentutil.Buffer }

func (fullStore) Info(_ context.Context, blob digest.Digest) (content.Info, error) {
	return content.Info{Digest: blob}, nil
}

func (d *Engine) deliver(ctx context.Context, r *Request, result *Result) error {
	loading := images.LoadingRef(result.Images[0].ConfigDigest)
	if r.Builder.InEngine {
		loading = d.exportedRef()
	} else if err := d.load(ctx, r, result.Images[0], loading); err != nil {
		return err
	}
	defer d.Store.Untag(ctx, loading)
	err := d.Store.Tag(ctx, loading, d.Refs)
	// Another user's build of the same image may have given it its tag, and taken
	// the temporary one away.
	if err != nil && d.Store.Tag(ctx, d.Refs[0], d.Refs) == nil {
		return nil
	}
	return err
}

func (d *Engine) load(ctx context.Context, r *Request, image Image, ref string) error {
	send := func(skip int) error {
		var size int64
		for _, layer := range image.manifest.Layers[skip:] {
			size += layer.Size
		}
		name := fmt.Sprintf("engine: load %d of %d layers (%s)", len(image.DiffIDs)-skip, len(image.DiffIDs), units.HumanSize(float64(size)))
		return r.Progress.Task(name, func() error {
			return d.Store.Load(ctx, ref, func(w io.Writer) error { return writeArchive(ctx, w, r.Builder, image, ref, skip) })
		})
	}
	skip := max(d.held().Leading(image.DiffIDs), d.loaded.Leading(image.DiffIDs))
	err := send(skip)
	if skip > 0 && ctx.Err() == nil && (err != nil || d.partial(ctx, ref)) {
		// Someone may have removed the image that held those layers, or it was pulled.
		err = send(0)
	}
	return err
}

func (d *Engine) partial(ctx context.Context, ref string) bool {
	found, _ := d.Store.Find(ctx, ref)
	return found != nil && found.Partial()
}
