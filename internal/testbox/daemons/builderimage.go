package daemons

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
)

// BuilderImage stands in for moby/buildkit, which tests may not pull: it imports
// an image of the pinned buildkitd and buildctl and of this machine's runc and
// busybox, and returns its name for --builder-image.
func (e *Engine) BuilderImage(t testing.TB) string {
	t.Helper()
	return e.ImportPrograms(t, "localhost/test-buildkit:latest", "buildkitd", "buildctl", "runc")
}

// ImportPrograms makes an image of busybox's sh and mount, the given programs
// and the libraries that they need.
func (e *Engine) ImportPrograms(t testing.TB, ref string, programs ...string) string {
	t.Helper()
	busybox := Tool(t, "busybox")
	files := map[string]string{"bin/sh": busybox, "bin/mount": busybox}
	for _, name := range programs {
		files["bin/"+name] = Tool(t, name)
	}
	libraries := map[string]string{}
	for _, program := range files {
		// ldd fails on a static program, which needs nothing.
		out, _ := exec.Command("ldd", program).Output()
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(out), -1) {
			libraries[library[1:]] = library
		}
	}

	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	go func() {
		archive := tar.NewWriter(w)
		err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777})
		for _, set := range []map[string]string{files, libraries} {
			for name, source := range set {
				err = errors.Join(err, addProgram(archive, name, source))
			}
		}
		w.CloseWithError(errors.Join(err, archive.Close()))
	}()

	c, err := client.New(client.WithHost(e.Host))
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	progress, err := c.ImageImport(t.Context(), client.ImageImportSource{Source: r, SourceName: "-"}, ref,
		client.ImageImportOptions{Changes: []string{"ENV PATH=/bin"}})
	require.NoError(t, err)
	said, err := io.ReadAll(progress)
	require.NoError(t, errors.Join(err, progress.Close()))
	_, err = c.ImageInspect(t.Context(), ref)
	require.NoError(t, err, "%s", said)
	return ref
}

func addProgram(archive *tar.Writer, name, source string) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err = archive.Write(data)
	return err
}
