package verify

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits of what is read from an image or an artefact. The box has about 20
// layers and 20,000 files, in under 1 GB.
const (
	maxLayers  = 500
	maxEntries = 1_000_000
	maxBytes   = 32 << 30
	maxPath    = 4096
	// maxHeld bounds the paths and parsed files of all entries together.
	maxHeld = 128 << 20
	// maxDocument bounds what is held in memory: a manifest, a config, dpkg's status.
	maxDocument = 16 << 20
	maxWindow   = 128 << 20
)

// An entry is one file of a layer or an artefact. Entries are kept in the
// cache: a change of their meaning needs a new cacheVersion.
type entry struct {
	// Path is absolute and clean.
	Path string `json:"path"`
	// Type is a tar type flag.
	Type byte  `json:"type"`
	Mode int64 `json:"mode,omitempty"`
	UID  int   `json:"uid,omitempty"`
	GID  int   `json:"gid,omitempty"`
	// Xattrs names the extended attributes that change what a file is or may do.
	Xattrs string `json:"xattrs,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Link   string `json:"link,omitempty"`
	// Blob is git's id of a file in the harness's tree.
	Blob string `json:"blob,omitempty"`
	// Data is the content of the few files that are parsed.
	Data []byte `json:"data,omitempty"`
	// Adjusted marks a .deb's file whose mode or owner its postinst may set.
	Adjusted bool `json:"adjusted,omitempty"`
}

// A listing is the entries of a layer or an artefact, in their order.
type listing struct {
	// Digest is that of a layer as it was stored, and DiffID that of its tar.
	Digest  string  `json:"digest,omitempty"`
	DiffID  string  `json:"diffID,omitempty"`
	Entries []entry `json:"entries"`
	// Commands are a wheel's entry points, for which the build writes launchers.
	Commands []string `json:"commands,omitempty"`
}

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// unpacked returns a stream without its compression, and whether it had any.
func unpacked(r io.Reader) (io.ReadCloser, bool, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	head, _ := buffered.Peek(len(zstdMagic))
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		z, err := gzip.NewReader(buffered)
		return z, true, err
	case bytes.HasPrefix(head, zstdMagic):
		z, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, true, err
		}
		return z.IOReadCloser(), true, nil
	}
	return io.NopCloser(buffered), false, nil
}

// listLayer reads a layer to its end, and works out its digests by itself.
func listLayer(r io.Reader) (*listing, error) {
	stored := sha256.New()
	plain, compressed, err := unpacked(io.TeeReader(r, stored))
	if err != nil {
		return nil, err
	}
	defer func() { _ = plain.Close() }()
	diff, content := stored, io.Reader(plain)
	if compressed {
		diff = sha256.New()
		content = io.TeeReader(plain, diff)
	}
	limited := &io.LimitedReader{R: content, N: maxBytes}
	entries, err := listTar(tar.NewReader(limited))
	if err == nil {
		_, err = io.Copy(io.Discard, limited)
	}
	if limited.N == 0 {
		return nil, errTooLarge
	} else if err != nil {
		return nil, err
	}
	return &listing{Digest: digestOf(stored), DiffID: digestOf(diff), Entries: entries}, nil
}

func digestOf(h hash.Hash) string { return fmt.Sprintf("sha256:%x", h.Sum(nil)) }

var errTooLarge = fmt.Errorf("it is over the limit of %d files, %d GiB of content or %d MiB of names", maxEntries, maxBytes>>30, maxHeld>>20)

// A budget counts entries that are held in memory.
type budget struct{ entries, bytes int }

func (b *budget) add(entries ...entry) error {
	for _, e := range entries {
		b.entries++
		b.bytes += len(e.Path) + len(e.Link) + len(e.Xattrs) + len(e.Data)
	}
	if b.entries > maxEntries || b.bytes > maxHeld {
		return errTooLarge
	}
	return nil
}

func listTar(r *tar.Reader) ([]entry, error) {
	var entries []entry
	var total int64
	var held budget
	buffer := make([]byte, 128<<10)
	for {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, err
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		case len(h.Name) > maxPath || len(h.Linkname) > maxPath:
			return nil, fmt.Errorf("the path %.80q is over the limit of %d bytes", h.Name, maxPath)
		case h.Size > maxBytes-total:
			return nil, errTooLarge
		}
		e := entry{Path: path.Join("/", h.Name), Type: h.Typeflag, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid, Xattrs: xattrs(h)}
		switch h.Typeflag {
		case tar.TypeSymlink:
			e.Link, e.Mode = h.Linkname, 0
		case tar.TypeLink:
			e.Link = path.Join("/", h.Linkname)
		case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
			e.Type, total = tar.TypeReg, total+h.Size
			if err := e.read(r, h.Size, buffer); err != nil {
				return nil, fmt.Errorf("%.200q: %w", e.Path, err)
			}
		}
		if err := held.add(e); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
}

func (e *entry) read(r io.Reader, size int64, buffer []byte) error {
	var data bytes.Buffer
	var blob hash.Hash
	sum := sha256.New()
	to := io.Writer(sum)
	switch {
	case e.Path == dpkgStatus || e.Path == harnessCommit:
		if size > maxDocument {
			return fmt.Errorf("it is over the limit of %d MiB", maxDocument>>20)
		}
		to = io.MultiWriter(sum, &data)
	case within(e.Path, harnessDir):
		blob = sha1.New()
		_, _ = fmt.Fprintf(blob, "blob %d\x00", size)
		to = io.MultiWriter(sum, blob)
	}
	if _, err := io.CopyBuffer(to, r, buffer); err != nil {
		return err
	}
	e.SHA256, e.Data = fmt.Sprintf("%x", sum.Sum(nil)), data.Bytes()
	if blob != nil {
		e.Blob = fmt.Sprintf("%x", blob.Sum(nil))
	}
	return nil
}

// xattrs leaves out what a host adds by itself, such as an SELinux label.
func xattrs(h *tar.Header) string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(h.PAXRecords)) {
		name, ok := strings.CutPrefix(key, "SCHILY.xattr.")
		if ok && (name == "security.capability" || strings.HasPrefix(name, "system.posix_acl") ||
			strings.HasSuffix(name, ".overlay.opaque") || strings.HasSuffix(name, ".overlay.redirect")) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

// within reports whether p lies below dir.
func within(p, dir string) bool {
	return len(p) > len(dir) && p[len(dir)] == '/' && strings.HasPrefix(p, dir)
}

// content describes what an entry is. Entries that it describes alike are the
// same but for access, and nil is an entry that is not there.
func (e *entry) content() string {
	switch {
	case e == nil:
		return nothing
	case e.Type == tar.TypeReg:
		return "sha256:" + e.SHA256
	case e.Type == tar.TypeSymlink:
		return "a link to " + e.Link
	case e.Type == tar.TypeDir:
		return "a folder"
	}
	return "a special file"
}

func (e *entry) access() string {
	return strings.TrimSpace(fmt.Sprintf("mode %04o, owner %d:%d %s", e.Mode, e.UID, e.GID, e.Xattrs))
}

// contrast describes two entries by the first respect in which they differ.
// The descriptions are equal if they do not.
func contrast(want, got *entry) (wanted, found string) {
	if wanted, found = want.content(), got.content(); wanted != found || want == nil {
		return wanted, found
	}
	return want.access(), got.access()
}
