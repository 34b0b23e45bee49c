package npm

import (
	"archive/tar"
	"bufio"
	"bytes"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// maxFirstLine is how far npm looks for the end of a "#!" line.
const maxFirstLine = 2048

// List returns a tarball's files as llb/steps/unpack_npm.py writes them.
func List(a pins.Artifact, f *io.SectionReader) ([]listing.Entry, error) {
	// Of two entries with one name, the later counts.
	written := map[string]listing.Entry{}
	var held listing.Budget
	err := files.WalkTar(f, listing.MaxBytes, func(h *tar.Header, content io.Reader) error {
		name, ok := unpackedName(h.Name)
		if !ok || h.Typeflag != tar.TypeReg {
			return nil
		}
		if slices.Contains(a.Commands, name) {
			content = withUnixFirstLine(content)
		}
		sum, err := digest.FromReader(content)
		if err != nil {
			return err
		}
		written[name] = listing.Entry{Path: path.Join(a.Dest, name), Type: tar.TypeReg, Mode: 0o755, SHA256: sum.Encoded()}
		return held.Add(written[name])
	})
	return slices.SortedFunc(maps.Values(written), func(a, b listing.Entry) int { return strings.Compare(a.Path, b.Path) }), err
}

// unpackedName drops a member's first folder, whatever its name.
func unpackedName(member string) (string, bool) {
	_, name, ok := strings.Cut(path.Join("/", member)[1:], "/")
	return name, ok
}

// withUnixFirstLine drops the CR from the end of a "#!" line.
func withUnixFirstLine(content io.Reader) io.Reader {
	r := bufio.NewReaderSize(content, maxFirstLine)
	start, _ := r.Peek(maxFirstLine)
	line, _, whole := bytes.Cut(start, []byte("\n"))
	if !whole || !bytes.HasPrefix(line, []byte("#!")) || !bytes.HasSuffix(line, []byte("\r")) {
		return r
	}
	kept := string(line[:len(line)-1])
	_, _ = r.Discard(len(line)) // it is in the buffer
	return io.MultiReader(strings.NewReader(kept), r)
}
