package apt_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/pins"
)

var hello = apttest.Package{Name: "hello", Version: "1:1.0+ds-1"}

func options(a *apttest.Archive) apt.Options {
	return apt.Options{Box: "debian-13", Platform: pins.AMD64, Sources: a.Sources(), Keyring: a.Keyring}
}

func newest(t *testing.T, opts apt.Options, name pins.AptPackage) pins.Deb {
	t.Helper()
	ix, err := apt.Load(t.Context(), opts)
	require.NoError(t, err)
	deb, err := ix.Newest(name)
	require.NoError(t, err)
	return deb
}

func asked(a *apttest.Archive, part string) int {
	return len(slices.DeleteFunc(a.Requests(), func(r string) bool { return !strings.Contains(r, part) }))
}

func TestLoadReadsEachFormat(t *testing.T) {
	for _, format := range []string{"gz", "xz", "zst", ""} {
		a := apttest.New(t, apttest.Options{Formats: []string{format}}, hello)
		want := a.Pin("hello")
		want.Stage, want.Snapshot = "", "20250102T000000Z"
		assert.Equal(t, want, newest(t, options(a), "hello"), format)
		assert.Equal(t, "pool/main/hello_1.0+ds-1_all.deb", want.Path)
	}
}

func TestLoadSkipsListedFilesThatAreNotThere(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden} {
		a := apttest.New(t, apttest.Options{Formats: []string{"", "gz", "xz"}, ByHash: true, Missing: status}, hello)
		a.Edit(func(files map[string][]byte) {
			for name := range files {
				if !strings.HasSuffix(name, ".xz") && !strings.HasSuffix(name, "InRelease") {
					delete(files, name)
				}
			}
		})
		assert.Equal(t, hello.Version, newest(t, options(a), "hello").Version)
	}
}

func TestLoadMergesSuites(t *testing.T) {
	a := apttest.New(t, apttest.Options{},
		apttest.Package{Name: "fixed", Version: "1"}, apttest.Package{Name: "fixed", Version: "2", Suite: "trixie-security"},
		apttest.Package{Name: "overtaken", Version: "3"}, apttest.Package{Name: "overtaken", Version: "2", Suite: "trixie-security"},
		apttest.Package{Name: "merged"}, apttest.Package{Name: "merged", Suite: "trixie-security"},
		apttest.Package{Name: "foreign", Arch: "arm64"})
	ix, err := apt.Load(t.Context(), options(a))
	require.NoError(t, err)
	debs, err := ix.Resolve(apt.Request{Daily: []pins.AptPackage{"fixed", "merged", "overtaken"}})
	require.NoError(t, err)
	var got [][]any
	for _, d := range debs {
		got = append(got, []any{d.Version, d.Archive, ix.Security(d)})
	}
	assert.Equal(t, [][]any{{"2", pins.DebianSecurity, true}, {"1.0", pins.Debian, true}, {"3", pins.Debian, false}}, got)
	_, err = ix.Newest("foreign")
	assert.ErrorContains(t, err, "not in Debian 13 for amd64")
}

func TestLoadRefuses(t *testing.T) {
	const release = "dists/trixie-security/InRelease"
	for _, tc := range []struct {
		name    string
		archive apttest.Options
		edit    func(files map[string][]byte)
		keyring func() string
		want    string
	}{
		{name: "unsigned", archive: apttest.Options{Unsigned: true}, want: "it is not signed"},
		{name: "signed by a key that is not the distribution's", keyring: func() string { return "" }, want: "BOXBUILD_APT_KEYRING"},
		{name: "expired", archive: apttest.Options{ValidUntil: time.Date(2025, 1, 8, 0, 0, 0, 0, time.UTC)}, want: "expired on 2025-01-08"},
		{name: "from the future", archive: apttest.Options{Date: time.Now().Add(48 * time.Hour)}, want: "clock"},
		{name: "edited after signing", want: "signature is bad", edit: func(files map[string][]byte) {
			files[release] = bytes.Replace(files[release], []byte("2025"), []byte("2026"), 1)
		}},
		{name: "another suite's", want: `the index of "trixie", not of trixie-security`, edit: func(files map[string][]byte) {
			files[release] = files["dists/trixie/InRelease"]
		}},
		{name: "a shorter Packages", want: "not the file that InRelease lists", edit: func(files map[string][]byte) {
			files["dists/trixie/main/binary-amd64/Packages.gz"] = files["dists/trixie-updates/main/binary-amd64/Packages.gz"]
		}},
		{name: "a longer Packages", want: "not the file that InRelease lists", edit: func(files map[string][]byte) {
			files["dists/trixie-updates/main/binary-amd64/Packages.gz"] = files["dists/trixie/main/binary-amd64/Packages.gz"]
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Setenv(apt.KeyringSetting, "")
			a := apttest.New(t, tc.archive, hello)
			if tc.edit != nil {
				a.Edit(tc.edit)
			}
			opts := options(a)
			if tc.keyring != nil {
				opts.Keyring = tc.keyring()
			}
			_, err := apt.Load(t.Context(), opts)
			require.ErrorIs(t, err, apt.ErrUntrusted)
			assert.ErrorContains(t, err, tc.want)
			assert.Zero(t, asked(a, "/snapshot/"), "a refusal must not be papered over")
		})
	}
}

func TestTextAroundTheSignatureIsIgnored(t *testing.T) {
	a := apttest.New(t, apttest.Options{ValidUntil: time.Date(2025, 1, 8, 0, 0, 0, 0, time.UTC)}, hello)
	a.Edit(func(files map[string][]byte) {
		const extra = "\nValid-Until: Fri, 01 Jan 2100 00:00:00 UTC\n"
		files["dists/trixie/InRelease"] = []byte(extra + string(files["dists/trixie/InRelease"]) + extra)
	})
	_, err := apt.Load(t.Context(), options(a))
	assert.ErrorContains(t, err, "dists/trixie/InRelease: the index cannot be trusted: it expired")
}

func TestLoadCachesByHash(t *testing.T) {
	a := apttest.New(t, apttest.Options{ByHash: true}, hello)
	opts := options(a)
	opts.CacheDir = t.TempDir()
	kept := func() []string {
		files, err := filepath.Glob(filepath.Join(opts.CacheDir, "apt-v1/trixie/main/binary-amd64/*"))
		require.NoError(t, err)
		return files
	}
	newest(t, opts, "hello")
	newest(t, opts, "hello")
	assert.Equal(t, 3, asked(a, "/by-hash/"))
	assert.Zero(t, asked(a, "/Packages"))

	require.NoError(t, os.WriteFile(kept()[0], []byte("damaged"), 0o644))
	newest(t, opts, "hello")
	assert.Equal(t, 4, asked(a, "/by-hash/"))

	a.Publish(apttest.Package{Name: "hello", Version: "2:0"})
	assert.Equal(t, "2:0", newest(t, opts, "hello").Version)
	assert.Len(t, kept(), 1, "the old index should go")
}

func TestLoadFromASnapshot(t *testing.T) {
	a := apttest.New(t, apttest.Options{Ubuntu: true, ValidUntil: time.Date(2025, 1, 8, 0, 0, 0, 0, time.UTC)},
		apttest.Package{Name: "ripgrep", Arch: "arm64", Component: "universe", Suite: "noble-updates"})
	opts := options(a)
	opts.Box, opts.Platform, opts.Snapshot, opts.CacheDir = "ubuntu-24.04", pins.ARM64, "20250103T000000Z", t.TempDir()
	deb := newest(t, opts, "ripgrep")
	assert.Equal(t, []any{pins.Ubuntu, opts.Snapshot}, []any{deb.Archive, deb.Snapshot})
	assert.Equal(t, len(a.Requests()), asked(a, "/snapshot/ubuntu/20250103T000000Z/"), "a mirror shows another time")

	offline := opts
	offline.Web = web.New(web.Options{Offline: true})
	assert.Equal(t, deb, newest(t, offline, "ripgrep"))

	opts.Snapshot = time.Now().UTC().Add(48 * time.Hour).Format(apt.TimeLayout)
	_, err := apt.Load(t.Context(), opts)
	assert.ErrorContains(t, err, "is in the future")
	opts.Snapshot = "20240101T000000Z"
	_, err = apt.Load(t.Context(), opts)
	assert.ErrorIs(t, err, web.ErrNotFound, "it is before the first import")
	opts.Snapshot = "20250201T000000Z"
	_, err = apt.Load(t.Context(), opts)
	assert.ErrorContains(t, err, "expired", "it had expired at the snapshot's own time")
	opts.Sources.Apt.Snapshots = "off"
	_, err = apt.Load(t.Context(), opts)
	assert.ErrorContains(t, err, "set BOXBUILD_APT_SNAPSHOT")
}

func TestALockedFileOutlivesTheMirror(t *testing.T) {
	a := apttest.New(t, apttest.Options{Missing: http.StatusForbidden},
		apttest.Package{Name: "g++", Version: "4:1.0+ds-1~deb13u1"}, apttest.Package{Name: "fixed", Suite: "trixie-security"})
	locked := []pins.Deb{newest(t, options(a), "g++"), newest(t, options(a), "fixed")}
	client, where := web.New(web.Options{}), a.Sources().Apt
	get := func(root string, deb pins.Deb) error {
		data, err := client.Get(t.Context(), web.Join(root, deb.Path), deb.Size)
		if err == nil {
			assert.Equal(t, deb.SHA256, fmt.Sprintf("%x", sha256.Sum256(data)))
		}
		return err
	}
	for _, deb := range locked {
		assert.NoError(t, get(where.Roots(deb.Archive, deb.Snapshot)[0], deb))
	}
	assert.Zero(t, asked(a, "/snapshot/"))

	a.MoveOn(time.Date(2025, 2, 1, 0, 0, 0, 0, time.UTC), hello)
	for _, deb := range locked {
		roots := where.Roots(deb.Archive, deb.Snapshot)
		assert.Error(t, get(roots[0], deb))
		assert.NoError(t, get(roots[1], deb))
		assert.ErrorIs(t, get(where.Snapshot(deb.Archive, "20250202T000000Z"), deb), web.ErrNotFound)
	}
	assert.Equal(t, 2, asked(a, "/file/"))
}

func TestLoadGoesOnToTheSnapshotArchive(t *testing.T) {
	a := apttest.New(t, apttest.Options{}, hello)
	opts := options(a)
	opts.Sources.Apt.Mirrors[pins.DebianSecurity] = []string{strings.Replace(a.Server.URL, "//", "//user:secret@", 1) + "/nothing"}
	newest(t, opts, "hello")
	assert.Equal(t, 3, asked(a, "/snapshot/debian-security/"), "InRelease, throttled once, and Packages")

	opts.Sources.Apt.Snapshots = "off"
	_, err := apt.Load(t.Context(), opts)
	require.ErrorContains(t, err, "trixie-security: set BOXBUILD_APT_SECURITY_MIRROR")
	assert.NotContains(t, err.Error(), "secret")
}

func TestAMirrorWithItsOwnCAAndKey(t *testing.T) {
	a, other := apttest.New(t, apttest.Options{TLS: true}, hello), apttest.New(t, apttest.Options{})
	var keys bytes.Buffer
	for _, file := range []string{other.Keyring, a.Keyring} {
		key, err := os.ReadFile(file)
		require.NoError(t, err)
		w, err := armor.Encode(&keys, "PGP PUBLIC KEY BLOCK", nil)
		require.NoError(t, err)
		_, err = w.Write(key)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		keys.WriteString("\n")
	}
	ca, keyring := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "keys.asc")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Server.Certificate().Raw}), 0o644))
	require.NoError(t, os.WriteFile(keyring, bytes.ReplaceAll(keys.Bytes(), []byte("\n"), []byte("\r\n")), 0o644))
	t.Setenv("SSL_CERT_FILE", ca)
	t.Setenv(apt.KeyringSetting, keyring)
	opts := options(a)
	opts.Keyring = ""
	newest(t, opts, "hello")

	t.Setenv(apt.KeyringSetting, ca)
	_, err := apt.Load(t.Context(), opts)
	assert.ErrorContains(t, err, "BOXBUILD_APT_KEYRING must name a file of OpenPGP public keys")
}
