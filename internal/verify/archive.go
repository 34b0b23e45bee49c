package verify

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

const (
	maxMembers   = 10_000
	maxDocuments = 64 << 20
)

// FromArchive opens an OCI or Docker archive, compressed or not, or a folder
// with an OCI layout. platform chooses among several, and may be empty.
func FromArchive(ctx context.Context, file string, platform pins.Platform) (*Image, error) {
	b := newBundle()
	if err := b.readFile(ctx, file); err != nil {
		return nil, fmt.Errorf("cannot read the image archive %s: %w", file, err)
	}
	image, layers, err := b.image(file, platform)
	if err == nil {
		err = image.matchLayers(layers)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the image archive %s: %w", file, err)
	}
	image.read = func(context.Context) ([]*layer, error) { return layers, nil }
	return image, nil
}

// A bundle is the members of an image archive, by name. They come in any order
// and a stream can be read only once, so each is listed before it is known to
// be needed.
type bundle struct {
	documents map[string][]byte
	layers    map[string]*layer
	links     map[string]string
	// failures says why a member is neither. That matters only if it is needed.
	failures map[string]error

	members, documentBytes int
	held                   listing.Budget
}

func newBundle() *bundle {
	return &bundle{documents: map[string][]byte{}, layers: map[string]*layer{}, links: map[string]string{}, failures: map[string]error{}}
}

func (b *bundle) readFile(ctx context.Context, file string) error {
	f, err := os.Open(file)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.IsDir() {
		return b.readTar(ctx, f)
	}
	dir := os.DirFS(file)
	if _, err := fs.Stat(dir, "oci-layout"); err != nil {
		return errors.New("the folder is no OCI layout: it has no oci-layout file")
	}
	blobs, _ := fs.Glob(dir, "blobs/sha256/*")
	for _, name := range append(blobs, "index.json") {
		member, err := dir.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(b.add(name, contextReader{ctx, member}), member.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundle) readTar(ctx context.Context, r io.Reader) error {
	return files.WalkTar(contextReader{ctx, r}, listing.MaxBytes, func(h *tar.Header, content io.Reader) error {
		name := path.Clean(h.Name)
		if b.members++; b.members > maxMembers {
			return fmt.Errorf("it is over the limit of %d members", maxMembers)
		}
		// As when the archive is unpacked, the last member of a name is the one.
		delete(b.documents, name)
		delete(b.layers, name)
		delete(b.links, name)
		switch h.Typeflag {
		case tar.TypeSymlink:
			b.links[name] = path.Join(path.Dir(name), h.Linkname)
		case tar.TypeReg:
			return b.add(name, content)
		}
		return nil
	})
}

func (b *bundle) add(name string, r io.Reader) (err error) {
	buffered := bufio.NewReader(r)
	// A tar file's first header has NULs, and so has the start of a compressed one.
	if head, _ := buffered.Peek(512); len(head) > 0 && strings.ContainsRune("{[", rune(head[0])) && !slices.Contains(head, 0) {
		if b.documents[name], err = readDocument(buffered); err != nil {
			b.failures[name] = err
		}
		if b.documentBytes += len(b.documents[name]); b.documentBytes > maxDocuments {
			return fmt.Errorf("its manifests are over the limit of %d MiB", maxDocuments>>20)
		}
		return nil
	}
	layer, err := listLayer(buffered)
	if errors.Is(err, listing.ErrTooLarge) {
		return err
	} else if err != nil {
		b.failures[name] = err
		return nil
	}
	b.layers[name] = layer
	return b.held.Add(layer.Entries...)
}

func (b *bundle) lacks(name string) error {
	if err := b.failures[name]; err != nil {
		return fmt.Errorf("%.200q: %w", name, err)
	}
	return fmt.Errorf("%.200q is missing or damaged", name)
}

func blobName(digest string) string { return "blobs/" + strings.Replace(digest, ":", "/", 1) }

func (b *bundle) document(digest string) ([]byte, error) {
	data := b.documents[blobName(digest)]
	if fmt.Sprintf("sha256:%x", sha256.Sum256(data)) != digest {
		return nil, b.lacks(blobName(digest))
	}
	return data, nil
}

// dockerManifest is an item of manifest.json, the index of `docker save`.
type dockerManifest struct {
	Config string
	Layers []string
}

func (b *bundle) image(name string, platform pins.Platform) (*Image, []*layer, error) {
	var docker []dockerManifest
	if data := b.documents["manifest.json"]; data != nil {
		if err := json.Unmarshal(data, &docker); err != nil {
			return nil, nil, fmt.Errorf("its manifest.json is malformed: %w", err)
		}
	}
	var chosen dockerManifest
	switch index := b.documents["index.json"]; {
	case index != nil:
		var err error
		if chosen, err = b.fromIndex(index, platform, docker); err != nil {
			return nil, nil, err
		}
	case len(docker) == 1:
		chosen = docker[0]
	case len(docker) > 1:
		return nil, nil, errSeveral
	default:
		return nil, nil, errors.New("it has neither index.json nor manifest.json: write one with `boxbuild image --output type=oci,dest=FILE` or `docker save`")
	}

	config := b.documents[path.Clean(chosen.Config)]
	if config == nil {
		return nil, nil, b.lacks(chosen.Config)
	}
	image, err := parseConfig(name, config)
	if err != nil {
		return nil, nil, err
	}
	var layers []*layer
	for _, member := range chosen.Layers {
		// Docker stores a layer that stands twice as a link to the first.
		member = cmp.Or(b.links[path.Clean(member)], path.Clean(member))
		if b.layers[member] == nil {
			return nil, nil, b.lacks(member)
		}
		layers = append(layers, b.layers[member])
	}
	return image, layers, nil
}

func (b *bundle) fromIndex(index []byte, platform pins.Platform, docker []dockerManifest) (chosen dockerManifest, err error) {
	m, err := chooseManifest(index, platform, b.document)
	if err != nil {
		return chosen, err
	}
	if _, err := b.document(m.Config.Digest.String()); err != nil {
		return chosen, err
	}
	chosen.Config = blobName(m.Config.Digest.String())
	for _, layer := range m.Layers {
		member := blobName(layer.Digest.String())
		if found := b.layers[member]; found == nil || found.Digest != layer.Digest.String() {
			return chosen, b.lacks(member)
		}
		chosen.Layers = append(chosen.Layers, member)
	}
	// Older engines load what manifest.json names, and newer ones what
	// index.json does. Checking one must not vouch for another.
	for _, item := range docker {
		if !b.indexes(index, b.documents[path.Clean(item.Config)]) {
			return chosen, errors.New("its index.json and its manifest.json name different images")
		}
	}
	return chosen, nil
}

// indexes reports whether an index leads to a configuration, for that one's platform.
func (b *bundle) indexes(index, config []byte) bool {
	image, err := parseConfig("", config)
	if err != nil {
		return false
	}
	m, err := chooseManifest(index, image.Platform, b.document)
	return err == nil && m.Config.Digest.String() == fmt.Sprintf("sha256:%x", sha256.Sum256(config))
}

// contextReader lets a long read of a file be interrupted.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
