package apt

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
	"boxbuild/pins"
)

// packageSets are what people might add to a box: toolchains, libraries with
// many alternatives, and servers that exclude each other.
var packageSets = []string{
	"", "python3 python3-venv", "python-is-python3 procps less nano file unzip pkgconf openssh-client libnss-wrapper",
	"python3 python3-venv python3-pip python3-dev build-essential git make curl ca-certificates ripgrep jq",
	"vim", "neovim", "emacs-nox", "tmux zsh fish", "gawk", "cmake ninja-build", "clang lld", "gdb strace", "valgrind", "gfortran",
	"golang-go", "rustc cargo", "nodejs", "ruby ruby-dev", "php-cli", "default-jdk-headless", "maven", "ghc", "r-base-core", "lua5.4 luarocks",
	"postgresql", "postgresql-client libpq-dev", "mariadb-server", "default-libmysqlclient-dev", "redis-server", "sqlite3 libsqlite3-dev",
	"nginx", "apache2", "openssh-server", "postfix", "bsd-mailx", "bsd-mailx postfix", "cron logrotate", "systemd-sysv", "sudo",
	"ffmpeg", "imagemagick", "graphviz", "pandoc", "texlive-latex-base", "poppler-utils tesseract-ocr", "chromium", "xvfb",
	"libcurl4-openssl-dev libssl-dev", "libcurl4-gnutls-dev", "libxml2-dev libxslt1-dev", "libjpeg-dev libpng-dev", "libopenblas-dev liblapack-dev",
	"libgdal-dev", "libhdf5-dev", "libboost-dev", "libgtk-3-dev", "python3-numpy python3-scipy", "python3-tk", "gnupg", "git-lfs rsync wget",
	"devscripts debhelper", "podman", "locales man-db", "protobuf-compiler shellcheck",
	// Neither resolver can install these.
	"postfix exim4-daemon-light", "libcurl4-openssl-dev libcurl4-gnutls-dev", "systemd-sysv sysvinit-core",
}

// realApt is the host's apt-get, on a private root that has nothing installed.
type realApt struct{ config string }

func newRealApt(t *testing.T, cacheDir string) realApt {
	root := t.TempDir()
	for _, dir := range []string{"etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial"} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	write := func(name string, data []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), data, 0o644))
	}
	// apt gets the very bytes that Load has checked, where "apt-get update" would put them.
	var list string
	for _, s := range distributions["debian-13"].suites {
		kept, err := filepath.Glob(filepath.Join(cacheDir, "apt-v1", s.name, "main/binary-amd64/*"))
		require.NoError(t, err)
		require.Len(t, kept, 1)
		packed, err := os.ReadFile(kept[0])
		require.NoError(t, err)
		r, err := files.Decompress(bytes.NewReader(packed))
		require.NoError(t, err)
		index, err := io.ReadAll(r)
		require.NoError(t, err)
		write("var/lib/apt/lists/archive.invalid_dists_"+s.name+"_main_binary-amd64_Packages", index)
		list += "deb [trusted=yes] http://archive.invalid " + s.name + " main\n"
	}
	write("etc/apt/sources.list", []byte(list))
	write("status", nil)
	write("apt.conf", fmt.Appendf(nil, `Dir "%s/"; Dir::State::status "%[1]s/status"; APT::Architecture "amd64"; APT::Architectures "amd64";
APT::Install-Recommends "false"; Debug::NoLocking "true"; APT::Solver "internal";
`, root))
	return realApt{filepath.Join(root, "apt.conf")}
}

var downloadLine = regexp.MustCompile(`(?m)^'\S+' ([^_ ]+)_([^_ ]+)_`)

// install returns what apt would install, as sorted name=version. Listing the
// downloads takes a fraction of the time that --simulate does.
func (a realApt) install(t *testing.T, packages []string) ([]string, error) {
	cmd := exec.CommandContext(t.Context(), "apt-get", append([]string{"--print-uris", "--yes", "install"}, packages...)...)
	cmd.Env = append(os.Environ(), "APT_CONFIG="+a.config, "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("apt-get: %w\n%s", err, out)
	}
	var got []string
	for _, m := range downloadLine.FindAllStringSubmatch(string(out), -1) {
		got = append(got, m[1]+"="+strings.ReplaceAll(m[2], "%3a", ":"))
	}
	slices.Sort(got)
	return got, nil
}

func TestAgainstRealApt(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the Debian mirror and apt-get")
	}
	t.Parallel()
	src, err := sources.Find()
	require.NoError(t, err)
	src.Apt.Snapshots = "off"
	cacheDir := t.TempDir()
	ix, err := Load(t.Context(), Options{Box: "debian-13", Platform: pins.AMD64, Sources: src, CacheDir: cacheDir})
	require.NoError(t, err)
	host := newRealApt(t, cacheDir)

	essential, err := ix.Resolve(Request{})
	require.NoError(t, err)
	base := strings.Fields(summary(essential))
	slices.Sort(base)
	// apt counts itself as essential, which the index does not.
	want, err := host.install(t, []string{"?essential?not(?exact-name(apt))"})
	require.NoError(t, err)
	require.Equal(t, want, base, "the essential set")

	var differing atomic.Int32
	t.Cleanup(func() { assert.LessOrEqual(t, differing.Load(), int32(3), "sets for which apt chooses other packages") })
	for _, set := range packageSets {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			// apt's choices follow the order of its arguments, and ours that of the names.
			want, aptErr := host.install(t, append(slices.Sorted(strings.FieldsSeq(set)), base...))
			debs, err := ix.Resolve(Request{Daily: names(set)})
			if aptErr != nil {
				require.ErrorContains(t, aptErr, "nmet dependencies")
				require.ErrorContains(t, err, "conflicts with")
				return
			}
			require.NoError(t, err)
			assert.Empty(t, CheckClosure(debs, nil))
			got := strings.Fields(summary(debs))
			if !slices.Equal(want, slices.Sorted(slices.Values(got))) {
				// Among providers of equal rank apt goes by its cache's internal
				// numbering. It must then take our choice, with nothing to add.
				t.Logf("apt chooses otherwise: %v", want)
				differing.Add(1)
				want, err = host.install(t, got)
				require.NoError(t, err)
			}
			assert.ElementsMatch(t, want, got)
		})
	}
}
