package verify

import (
	"archive/tar"
	"bufio"
	"context"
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
)

const (
	maxMembers   = 10_000
	maxDocuments = 64 << 20
)

// A bundle holds the members of an image archive, by name. They come in any order
// and a stream can be read only once, so every layer is listed, needed or not.
type bundle struct {
	documents map[string][]byte
	layers    map[string]*layer
	links     map[string]string
	// failures says why a member could not be read, in case it turns out to be needed.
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
		return errors.New("the folder is not an OCI layout: it has no oci-layout file")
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
		b.members++
		if b.members > maxMembers {
			return fmt.Errorf("it is over the limit of %d members", maxMembers)
		}
		// As when the archive is unpacked, the last member with a name wins.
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
		if b.documents[name], err = files.ReadAll(buffered, listing.MaxDocument); err != nil {
			b.failures[name] = err
		}
		b.documentBytes += len(b.documents[name])
		if b.documentBytes > maxDocuments {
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

func (b *bundle) missing(name string) error {
	if err := b.failures[name]; err != nil {
		return fmt.Errorf("%.200q: %w", name, err)
	}
	return fmt.Errorf("%.200q is missing or damaged", name)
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
