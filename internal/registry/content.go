package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/files"
)

// maxDocument is far more than the few kilobytes of a box's manifest or configuration.
const maxDocument = 4 << 20

// ErrMismatch is the error for content that does not have the digest by which it was asked for.
var ErrMismatch = errors.New("the registry served other content")

// Manifest opens a manifest or an index.
func (r *Repository) Manifest(ctx context.Context, d digest.Digest) (io.ReadCloser, error) {
	found, err := r.get(ctx, d.String())
	if err != nil {
		return nil, mismatch(err, d)
	}
	return io.NopCloser(bytes.NewReader(found.Manifest)), nil
}

// Config reads an image's configuration.
func (r *Repository) Config(ctx context.Context, d digest.Digest) (config ocispec.Image, err error) {
	data, err := readDocument(r.Blob(ctx, d))
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	return config, err
}

// Documents reads an image's manifest and configuration, and returns them by their digests.
func (r *Repository) Documents(ctx context.Context, manifest, config digest.Digest) (all map[digest.Digest][]byte, err error) {
	all = map[digest.Digest][]byte{}
	if all[manifest], err = readDocument(r.Manifest(ctx, manifest)); err == nil {
		all[config], err = readDocument(r.Blob(ctx, config))
	}
	return all, err
}

func readDocument(content io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return files.ReadAll(content, maxDocument)
}

// Has reports whether the registry says that it holds a blob.
func (r *Repository) Has(ctx context.Context, d digest.Digest) bool {
	layer, err := remote.Layer(r.name.Digest(d.String()), r.with(ctx)...)
	if err == nil {
		_, err = layer.Size()
	}
	return err == nil
}

// Blob opens a layer or a configuration. It asks only this repository, whatever
// other address a manifest gives.
func (r *Repository) Blob(ctx context.Context, d digest.Digest) (io.ReadCloser, error) {
	layer, err := remote.Layer(r.name.Digest(d.String()), r.with(ctx)...)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, missing(err)
	}
	return blob{content, d}, nil
}

type blob struct {
	io.ReadCloser
	digest digest.Digest
}

func (b blob) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	return n, mismatch(err, b.digest)
}

// mismatch goes by the text, since the library exports no type for these two errors.
func mismatch(err error, d digest.Digest) error {
	if err != nil && (strings.HasPrefix(err.Error(), "manifest digest: ") || strings.HasPrefix(err.Error(), "error verifying ")) {
		return fmt.Errorf("%w for %s", ErrMismatch, d)
	}
	return err
}
