// Package listing describes the files of a layer or an artifact, so that they can be compared.
package listing

import (
	"archive/tar"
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

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
)

// Limits of what is read from an image or an artifact. The box has about
// 20,000 files, in under 1 GB.
const (
	MaxEntries = 1_000_000
	MaxBytes   = 32 << 30
	MaxPath    = 4096
	// maxHeld bounds the paths and parsed files of all entries together.
	maxHeld = 128 << 20
	// MaxDocument bounds what is held in memory: a manifest, a config, dpkg's status.
	MaxDocument = 16 << 20
)

// DpkgStatus is dpkg's record of what is installed.
const DpkgStatus = "/var/lib/dpkg/status"

// An Entry is one file of a layer or an artifact. Entries are kept in the
// cache: a change of their meaning needs a new folder of records.
type Entry struct {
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
	// Replaces marks a file that takes the place of whatever other pins have at its path.
	Replaces bool `json:"replaces,omitempty"`
	// Generated marks a file of which only the path is known.
	Generated bool `json:"generated,omitempty"`
	// Optional marks a generated file that need not be there.
	Optional bool `json:"optional,omitempty"`
}

// Generated is the Entry of a file that a build step must write, and that has no reference.
func Generated(path string) Entry { return Entry{Path: path, Generated: true} }

// ErrTooLarge is the error for exceeding a limit.
var ErrTooLarge = fmt.Errorf("it is over the limit of %d files, %d GiB of content or %d MiB of names", MaxEntries, MaxBytes>>30, maxHeld>>20)

// A Budget counts entries that are held in memory.
type Budget struct{ entries, bytes int }

// Add counts entries, and fails past the limits.
func (b *Budget) Add(entries ...Entry) error {
	for _, e := range entries {
		b.entries++
		b.bytes += len(e.Path) + len(e.Link) + len(e.Xattrs) + len(e.Data)
	}
	if b.entries > MaxEntries || b.bytes > maxHeld {
		return ErrTooLarge
	}
	return nil
}

// Tar lists an archive, and hashes its files.
func Tar(r *tar.Reader) ([]Entry, error) {
	var entries []Entry
	var total int64
	var held Budget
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
		case len(h.Name) > MaxPath || len(h.Linkname) > MaxPath:
			return nil, fmt.Errorf("the path %.80q is over the limit of %d bytes", h.Name, MaxPath)
		case h.Size > MaxBytes-total:
			return nil, ErrTooLarge
		}
		e := Entry{Path: path.Join("/", h.Name), Type: h.Typeflag, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid, Xattrs: xattrs(h)}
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
		if err := held.Add(e); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
}

func (e *Entry) read(r io.Reader, size int64, buffer []byte) error {
	var data bytes.Buffer
	var blob hash.Hash
	sum := sha256.New()
	to := io.Writer(sum)
	switch {
	case e.Path == DpkgStatus || e.Path == contract.HarnessCommit:
		if size > MaxDocument {
			return fmt.Errorf("it is over the limit of %d MiB", MaxDocument>>20)
		}
		to = io.MultiWriter(sum, &data)
	case files.Below(contract.Harness, e.Path):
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

// Content describes what an entry is. Entries with the same description differ at
// most in access. nil is a missing entry.
func (e *Entry) Content() string {
	switch {
	case e == nil:
		return "nothing"
	case e.Type == tar.TypeReg:
		return "sha256:" + e.SHA256
	case e.Type == tar.TypeSymlink:
		return "a link to " + e.Link
	case e.Type == tar.TypeDir:
		return "a folder"
	}
	return "a special file"
}

// Access describes who may do what with an entry.
func (e *Entry) Access() string {
	return strings.TrimSpace(fmt.Sprintf("mode %04o, owner %d:%d %s", e.Mode, e.UID, e.GID, e.Xattrs))
}

// Contrast describes two entries by content, or by access if their content is equal.
// The descriptions are equal if the entries are.
func Contrast(want, got *Entry) (wanted, found string) {
	wanted, found = want.Content(), got.Content()
	if wanted != found || want == nil {
		return wanted, found
	}
	return want.Access(), got.Access()
}
