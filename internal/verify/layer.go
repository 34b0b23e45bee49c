package verify

import (
	"archive/tar"
	"errors"
	"io"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
)

// The box has about 20 layers.
const maxLayers = 500

// A layer is the entries of one of an image's layers, in their order.
type layer struct {
	// Digest is that of the layer as it was stored, and DiffID that of its tar.
	Digest, DiffID string
	Entries        []listing.Entry
}

// listLayer reads a layer to its end, and computes its digests rather than trusting any.
func listLayer(r io.Reader) (*layer, error) {
	stored, diff := digest.SHA256.Digester(), digest.SHA256.Digester()
	plain, err := files.Decompress(io.TeeReader(r, stored.Hash()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = plain.Close() }()
	content := files.Limit(io.TeeReader(plain, diff.Hash()), listing.MaxBytes)
	entries, err := listing.Tar(tar.NewReader(content))
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	if errors.Is(err, files.ErrTooLarge) {
		err = listing.ErrTooLarge
	}
	if err != nil {
		return nil, err
	}
	return &layer{Digest: stored.Digest().String(), DiffID: diff.Digest().String(), Entries: entries}, nil
}
