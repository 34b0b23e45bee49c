package daemons

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
)

const usualPath = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// BuilderImage stands in for moby/buildkit, which tests may not pull, and returns
// its name for --builder-image. It has that image's settings, paths and start-up
// scripts, around the pinned buildkitd and this machine's runc and busybox. It
// lacks what boxbuild's graphs do not use: git, ssh, CNI plugins and QEMU.
func (e *Engine) BuilderImage(t testing.TB) string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/moby/buildkit").Output()
	require.NoError(t, err)
	source := strings.TrimSpace(string(dir))

	settings := []string{`ENTRYPOINT ["/usr/bin/buildkitd-entrypoint"]`, "ENV BUILDKIT_SETUP_CGROUPV2_ROOT=1", "VOLUME /var/lib/buildkit"}
	dockerfile, err := os.ReadFile(filepath.Join(source, "Dockerfile"))
	require.NoError(t, err)
	for _, setting := range settings {
		require.True(t, strings.Contains(string(dockerfile), "\n"+setting+"\n"), "BuildKit's Dockerfile no longer says %s", setting)
	}

	image := rootfs{
		programs: map[string]string{
			"usr/bin/buildkitd":             Tool(t, "buildkitd"),
			"usr/bin/buildctl":              Tool(t, "buildctl"),
			"usr/bin/buildkit-runc":         Tool(t, "runc"),
			"usr/bin/unshare":               Tool(t, "unshare"),
			"usr/bin/buildkitd-entrypoint":  filepath.Join(source, "hack/buildkitd-entrypoint"),
			"usr/bin/with-cgroupfs-remount": filepath.Join(source, "hack/with-cgroupfs-remount"),
		},
		applets: []string{"bin/sh", "bin/mount", "bin/umount", "bin/grep", "bin/mkdir", "usr/bin/awk", "usr/bin/cut"},
		folders: []string{"etc/cdi", "etc/buildkit/cdi", "run/cdi"},
	}
	return e.importImage(t, "localhost/test-buildkit:latest", image, append(settings, usualPath))
}

// ImportPrograms makes an image of busybox's sh and mount, the given programs
// and the libraries that they need.
func (e *Engine) ImportPrograms(t testing.TB, ref string, programs ...string) string {
	t.Helper()
	image := rootfs{programs: map[string]string{}, applets: []string{"bin/sh", "bin/mount"}}
	for _, name := range programs {
		image.programs["bin/"+name] = Tool(t, name)
	}
	return e.importImage(t, ref, image, []string{usualPath})
}

// rootfs is the content of a small image.
type rootfs struct {
	// programs maps a path in the image to a file of this machine.
	programs map[string]string
	// applets are links to busybox.
	applets, folders []string
}

func (e *Engine) importImage(t testing.TB, ref string, image rootfs, settings []string) string {
	t.Helper()
	image.programs["bin/busybox"] = Tool(t, "busybox")
	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	go func() { w.CloseWithError(image.write(tar.NewWriter(w))) }()

	c, err := client.New(client.WithHost(e.Host))
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	progress, err := c.ImageImport(t.Context(), client.ImageImportSource{Source: r, SourceName: "-"}, ref, client.ImageImportOptions{Changes: settings})
	require.NoError(t, err)
	said, err := io.ReadAll(progress)
	require.NoError(t, errors.Join(err, progress.Close()))
	_, err = c.ImageInspect(t.Context(), ref)
	require.NoError(t, err, "%s", said)
	return ref
}

func (r rootfs) write(archive *tar.Writer) error {
	err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777})
	for _, name := range r.folders {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}))
	}
	for _, name := range r.applets {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: "/bin/busybox"}))
	}
	libraries := map[string]bool{}
	for name, source := range r.programs {
		err = errors.Join(err, addProgram(archive, name, source))
		// ldd fails on a script or a static program, which need nothing.
		out, _ := exec.Command("ldd", source).Output()
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(out), -1) {
			libraries[library] = true
		}
	}
	for library := range libraries {
		err = errors.Join(err, addProgram(archive, library[1:], library))
	}
	return errors.Join(err, archive.Close())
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
