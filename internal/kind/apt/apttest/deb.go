package apttest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
)

// Package describes a .deb. Only Name must be set.
type Package struct {
	Name string
	// Version defaults to "1.0", and Arch to "all".
	Version, Arch string
	Depends       string
	Provides      string
	// Fields are further control fields, such as "Essential" or "Conflicts".
	Fields map[string]string
	// Files maps paths to contents. A file that starts with "#!" is executable.
	Files map[string]string
	// Links maps paths to the targets of symbolic links.
	Links map[string]string
	// Scripts maps names such as "postinst" to maintainer scripts.
	Scripts map[string]string
	// Compression is "gz" (the default), "xz" or "zst".
	Compression string

	// Suite and Component place it in an Archive. They default to the first
	// suite and "main".
	Suite, Component string
	// Deb, if set, is served in place of a .deb built from the fields above.
	Deb []byte
}

func (p Package) withDefaults() Package {
	p.Version = cmp.Or(p.Version, "1.0")
	p.Arch = cmp.Or(p.Arch, "all")
	p.Compression = cmp.Or(p.Compression, "gz")
	p.Component = cmp.Or(p.Component, "main")
	return p
}

// Control returns the package's control stanza, without a blank line after it.
func (p Package) Control() string {
	p = p.withDefaults()
	fields := map[string]string{
		"Version": p.Version, "Architecture": p.Arch, "Depends": p.Depends, "Provides": p.Provides,
		"Maintainer": "boxbuild's tests", "Description": "a package for tests",
	}
	maps.Copy(fields, p.Fields)
	text := "Package: " + p.Name + "\n"
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if fields[key] != "" {
			text += key + ": " + fields[key] + "\n"
		}
	}
	return text
}

// Status returns dpkg's status file for a system that has these packages.
func Status(packages ...Package) []byte {
	var b bytes.Buffer
	for _, p := range packages {
		b.WriteString(p.Control() + "Status: install ok installed\n\n")
	}
	return b.Bytes()
}

// Build returns a .deb that dpkg installs. The same Package gives the same bytes.
func (p Package) Build(t testing.TB) []byte {
	t.Helper()
	if p.Deb != nil {
		return p.Deb
	}
	p = p.withDefaults()
	control := map[string]string{"control": p.Control()}
	maps.Copy(control, p.Scripts)
	deb := bytes.NewBufferString("!<arch>\n")
	member := func(name string, data []byte) {
		fmt.Fprintf(deb, "%-16s%-12d%-6d%-6d%-8s%-10d`\n", name, 0, 0, 0, "100644", len(data))
		deb.Write(data)
		if len(data)%2 == 1 {
			deb.WriteByte('\n')
		}
	}
	member("debian-binary", []byte("2.0\n"))
	member("control.tar."+p.Compression, compress(t, p.Compression, tarOf(t, control, nil)))
	member("data.tar."+p.Compression, compress(t, p.Compression, tarOf(t, p.Files, p.Links)))
	return deb.Bytes()
}

func tarOf(t testing.TB, files, links map[string]string) []byte {
	headers := map[string]*tar.Header{"./": {Typeflag: tar.TypeDir, Mode: 0o755}}
	contents := map[string]string{}
	add := func(name string, h *tar.Header) string {
		name = path.Clean("/" + name)
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			headers["."+dir+"/"] = &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}
		}
		headers["."+name] = h
		return "." + name
	}
	for name, content := range files {
		h := &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(content))}
		if strings.HasPrefix(content, "#!") {
			h.Mode = 0o755
		}
		contents[add(name, h)] = content
	}
	for name, target := range links {
		add(name, &tar.Header{Typeflag: tar.TypeSymlink, Mode: 0o777, Linkname: target})
	}
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		h := headers[name]
		// dpkg does not read PAX headers.
		h.Name, h.Format, h.ModTime = name, tar.FormatGNU, time.Unix(0, 0)
		require.NoError(t, w.WriteHeader(h))
		_, err := io.WriteString(w, contents[name])
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.Bytes()
}

func compress(t testing.TB, format string, data []byte) []byte {
	var (
		b   bytes.Buffer
		w   io.WriteCloser
		err error
	)
	switch format {
	case "":
		return data
	case "gz":
		w, err = gzip.NewWriterLevel(&b, gzip.BestSpeed)
	case "xz":
		w, err = xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&b)
	case "zst":
		w, err = zstd.NewWriter(&b, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	default:
		t.Fatalf("unknown compression %q", format)
	}
	require.NoError(t, err)
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.Bytes()
}
