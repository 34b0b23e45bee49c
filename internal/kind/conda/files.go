package conda

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// maxRewritten bounds a file that is rewritten when it is installed, and so is held in memory.
const maxRewritten = 1 << 30

const launcher = `#!%s/bin/python
import sys
from %s import %s
if __name__ == "__main__":
    sys.exit(%s())
`

// list says what llb/steps/install_conda.py makes of a package. The two share
// no code, so that one checks the other.
func list(a pins.Artifact, f *io.SectionReader) ([]listing.Entry, error) {
	info, err := readInfo(a.File, f)
	if err != nil {
		return nil, err
	}
	var entries []listing.Entry
	var held listing.Budget
	byName := map[string]listing.Entry{}
	add := func(e listing.Entry) error {
		added := append(linksTo(a, e.Path), e)
		entries = append(entries, added...)
		return held.Add(added...)
	}
	err = walk(a.File, f, "pkg", func(name string, h *tar.Header, content io.Reader) (err error) {
		if strings.HasPrefix(name, "info/") || h.Typeflag == tar.TypeDir {
			return nil
		}
		e := listing.Entry{Path: place(a, name), Type: tar.TypeReg, Mode: 0o644}
		if h.Mode&0o111 != 0 {
			e.Mode = 0o755
		}
		switch h.Typeflag {
		case tar.TypeSymlink:
			e.Type, e.Link, e.Mode = tar.TypeSymlink, h.Linkname, 0
		case tar.TypeLink:
			e.SHA256 = byName[path.Clean(h.Linkname)].SHA256
		default:
			if e.SHA256, err = hashInstalled(name, content, info.placeholders[name]); err != nil {
				return err
			}
		}
		byName[name] = e
		return add(e)
	})
	if err != nil || a.Dest == contract.Conda {
		return entries, err
	}
	for _, point := range info.entryPoints {
		command, target, _ := strings.Cut(strings.Join(strings.Fields(point), ""), "=")
		module, function, _ := strings.Cut(target, ":")
		first, _, _ := strings.Cut(function, ".")
		sum := digest.FromBytes(fmt.Appendf(nil, launcher, contract.Conda, module, first, function))
		if err := add(listing.Entry{Path: place(a, "bin/"+command), Type: tar.TypeReg, Mode: 0o755, SHA256: sum.Encoded()}); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// place returns a member's path in the image. A package for any Python has its
// site-packages as its Dest.
func place(a pins.Artifact, name string) string {
	switch top, rest, _ := strings.Cut(name, "/"); {
	case a.Dest != contract.Conda && top == "site-packages":
		return path.Join(a.Dest, rest)
	case a.Dest != contract.Conda && top == "python-scripts":
		return path.Join(contract.Conda, "bin", rest)
	}
	return path.Join(contract.Conda, name)
}

// linksTo returns the links that come with a file.
func linksTo(a pins.Artifact, file string) []listing.Entry {
	switch dir, name := path.Split(file); {
	case a.Group == pins.CondaChosen && dir == contract.Conda+"/bin/" && !strings.HasPrefix(name, "."):
		return []listing.Entry{{Path: path.Join(contract.CondaChosen, name), Type: tar.TypeSymlink, Link: "../bin/" + name}}
	case strings.HasSuffix(file, "/lib/security/cacerts"):
		return []listing.Entry{{Path: dir + "jssecacerts", Type: tar.TypeSymlink, Link: contract.JavaCertificates}}
	}
	return nil
}

func hashInstalled(name string, content io.Reader, p placeholder) (string, error) {
	if bytecode := strings.HasSuffix(name, ".pyc"); bytecode || p.Text != "" {
		data, err := files.ReadAll(content, maxRewritten)
		if err != nil {
			return "", err
		}
		data = p.replace(data)
		// Bytecode with no flags is valid only while it has the time of its source.
		if bytecode && len(data) >= 16 && string(data[2:8]) == "\r\n\x00\x00\x00\x00" {
			binary.LittleEndian.PutUint32(data[8:], contract.Epoch)
		}
		content = bytes.NewReader(data)
	}
	sum, err := digest.FromReader(content)
	if err != nil {
		return "", err
	}
	return sum.Encoded(), nil
}

// replace substitutes the prefix for the placeholder. In a binary file each C
// string is padded, so that nothing after it moves.
func (p placeholder) replace(data []byte) []byte {
	old, prefix := []byte(p.Text), []byte(contract.Conda)
	switch {
	case p.Text == "":
		return data
	case p.Mode != "binary":
		return bytes.ReplaceAll(data, old, prefix)
	}
	for rest := data; ; {
		start := bytes.Index(rest, old)
		length := bytes.IndexByte(rest[max(start, 0):], 0)
		if start < 0 || length < 0 {
			return data
		}
		text := rest[start : start+length]
		clear(text[copy(text, bytes.ReplaceAll(text, old, prefix)):])
		rest = rest[start+length+1:]
	}
}
