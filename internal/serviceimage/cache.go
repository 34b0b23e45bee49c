package serviceimage

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

// ErrNotCached means that a part of an image is missing from the cache, or damaged there.
var ErrNotCached = errors.New("the cache has no intact copy")

func (p part) entry() fetch.Entry {
	return fetch.Entry{Key: fetch.Key("sha256/" + p.digest.Encoded()), Verify: func(file *os.File) error { return p.copy(io.Discard, file) }}
}

// A locator returns the path of a part's checked copy in the cache.
type locator func(context.Context, part) (string, error)

// cached downloads nothing.
func cached(fetcher *fetch.Fetcher) locator {
	return func(ctx context.Context, p part) (string, error) {
		if err := ctx.Err(); err != nil {
			return "", err
		} else if path, intact := fetcher.Intact(p.entry()); intact {
			return path, nil
		}
		return "", ErrNotCached
	}
}

func (locate locator) read(ctx context.Context, p part) ([]byte, error) {
	path, err := locate(ctx, p)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Fetch puts the image for a platform into the cache. It calls announce before it turns to the layers.
func Fetch(ctx context.Context, fetcher *fetch.Fetcher, s pins.ServiceImage, platform pins.Platform, announce func(*Image)) error {
	r, err := openRemote(fetcher, s.Pinned())
	if err != nil {
		return err
	}
	var locate locator = func(ctx context.Context, p part) (string, error) {
		entry := p.entry()
		entry.Name = title(s)
		entry.Fill = func(ctx context.Context, file *fetch.Partial) error { return r.download(ctx, p, file, file.Reset) }
		return fetcher.Cached(ctx, entry)
	}
	image, err := resolve(ctx, locate.read, s.Pinned(), platform)
	if err == nil {
		announce(image)
		err = image.eachLayer(func(p part) error {
			_, err := locate(ctx, p)
			return err
		})
	}
	return explain(ctx, s, err)
}

// A Cached image has all its parts in the cache, intact.
type Cached struct {
	*Image
	// paths has the layers' files.
	paths map[digest.Digest]string
}

// InCache checks every part of the image that ref names by its digest. It downloads nothing.
func InCache(ctx context.Context, fetcher *fetch.Fetcher, ref string, platform pins.Platform) (*Cached, error) {
	locate := cached(fetcher)
	image, err := resolve(ctx, locate.read, ref, platform)
	if err != nil {
		return nil, err
	}
	c := &Cached{image, map[digest.Digest]string{}}
	for _, layer := range image.layers {
		if c.paths[layer.Digest], err = locate(ctx, part{digest: layer.Digest, limit: layer.Size}); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// WithParts adds to artifacts the parts of the services' images among them, of every
// platform that was fetched. A prune has to keep those too.
func WithParts(fetcher *fetch.Fetcher, artifacts []pins.Artifact) []pins.Artifact {
	all, seen := slices.Clone(artifacts), map[digest.Digest]bool{}
	var follow func(digest.Digest, int)
	follow = func(d digest.Digest, depth int) {
		if seen[d] || depth == maxDepth {
			return
		}
		seen[d] = true
		l, _, err := readListing(context.Background(), cached(fetcher).read, d)
		if err != nil {
			return
		}
		for _, named := range slices.Concat(l.Manifests, l.Layers, []ocispec.Descriptor{l.Config}) {
			if named.Digest.Validate() == nil {
				all = append(all, pins.Artifact{SHA256: named.Digest.Encoded()})
			}
		}
		for _, entry := range l.Manifests {
			follow(entry.Digest, depth+1)
		}
	}
	for _, a := range artifacts {
		if a.Kind == pins.KindService {
			follow(digest.NewDigestFromEncoded(digest.SHA256, a.SHA256), 0)
		}
	}
	return all
}
