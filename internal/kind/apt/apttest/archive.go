// Package apttest builds real .debs and serves them from a signed archive on
// this machine, as a mirror and as a snapshot archive at once.
package apttest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/sources"
	"boxbuild/pins"
)

// Options shape an Archive. The zero value is a valid archive for Debian 13.
type Options struct {
	// Ubuntu serves noble's suites, with main and universe.
	Ubuntu bool
	// Formats are those of Packages, of "gz", "xz", "zst" and "". The default is gz.
	Formats []string
	ByHash  bool
	// Date defaults to the first day of 2025. ValidUntil is left out if zero.
	Date, ValidUntil time.Time
	Unsigned         bool
	// Missing is the status for a file that the mirror lacks. The default is 404.
	Missing int
	// TLS serves https with a certificate that only Archive.Server trusts.
	TLS bool
}

// Archive is a running server. Its methods are safe for concurrent use.
type Archive struct {
	// Server is a mirror at its root, and a snapshot archive under /snapshot.
	Server *httptest.Server
	// Keyring is the path of a file that holds the archive's public key.
	Keyring string

	t    testing.TB
	opts Options
	key  *openpgp.Entity

	mu         sync.Mutex
	states     []state // oldest first
	redirected map[string][]byte
	throttled  bool
	debs       map[string]pins.Deb
	requests   []string
}

// New serves the packages until the test ends. Every archive has a key of its own.
func New(t testing.TB, opts Options, packages ...Package) *Archive {
	t.Helper()
	if opts.Date.IsZero() {
		opts.Date = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if opts.Formats == nil {
		opts.Formats = []string{"gz"}
	}
	a := &Archive{t: t, opts: opts, states: make([]state, 1), redirected: map[string][]byte{}, Keyring: filepath.Join(t.TempDir(), "keyring.gpg")}
	var err error
	a.key, err = openpgp.NewEntity("test archive", "", "", a.pgpConfig())
	require.NoError(t, err)
	var public bytes.Buffer
	require.NoError(t, a.key.Serialize(&public))
	require.NoError(t, os.WriteFile(a.Keyring, public.Bytes(), 0o644))
	a.Publish(packages...)

	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(a.serve))
	if opts.TLS {
		a.Server.StartTLS()
	} else {
		a.Server.Start()
	}
	t.Cleanup(a.Server.Close)
	return a
}

func (a *Archive) pgpConfig() *packet.Config {
	return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return a.opts.Date }}
}

// Sources returns addresses that lead to this archive alone.
func (a *Archive) Sources() sources.Sources {
	mirror := []string{a.Server.URL}
	return sources.Sources{Apt: sources.Apt{
		Mirrors:   map[pins.Archive][]string{pins.Debian: mirror, pins.DebianSecurity: mirror, pins.Ubuntu: mirror},
		Snapshots: a.Server.URL + "/snapshot",
	}}
}

// Env returns the settings, as KEY=VALUE, that lead boxbuild to this archive.
func (a *Archive) Env() []string {
	return []string{
		"BOXBUILD_APT_MIRROR=" + a.Server.URL,
		"BOXBUILD_APT_SECURITY_MIRROR=" + a.Server.URL,
		"BOXBUILD_APT_SNAPSHOT=" + a.Server.URL + "/snapshot",
		"BOXBUILD_APT_KEYRING=" + a.Keyring,
	}
}

// MoveOn gives the mirror other packages at a later date. The snapshot archive
// keeps what it held before.
func (a *Archive) MoveOn(date time.Time, packages ...Package) {
	a.t.Helper()
	a.mu.Lock()
	a.opts.Date, a.states = date, append(a.states, *a.latest())
	a.mu.Unlock()
	a.Publish(packages...)
}

// Publish replaces what the mirror holds, and the snapshot archive's copy of that.
func (a *Archive) Publish(packages ...Package) {
	a.t.Helper()
	suites, components := []string{"trixie", "trixie-updates", "trixie-security"}, []string{"main", "contrib", "non-free", "non-free-firmware"}
	if a.opts.Ubuntu {
		suites, components = []string{"noble", "noble-updates", "noble-security"}, []string{"main", "universe"}
	}
	files, debs, indexes := map[string][]byte{}, map[string]pins.Deb{}, map[string]string{}
	archives := map[string]pins.Archive{}
	for _, p := range packages {
		p = p.withDefaults()
		p.Suite = cmp.Or(p.Suite, suites[0])
		require.Contains(a.t, suites, p.Suite)
		data := p.Build(a.t)
		deb := a.pin(p, data)
		files[deb.Path], archives[deb.Path], debs[p.Name] = data, deb.Archive, deb
		for _, arch := range []string{"amd64", "arm64"} {
			if p.Arch == arch || p.Arch == "all" {
				indexes[p.Suite+"/"+p.Component+"/binary-"+arch] += fmt.Sprintf(
					"%sFilename: %s\nSize: %d\nSHA256: %s\n\n", p.Control(), deb.Path, deb.Size, deb.SHA256)
			}
		}
	}
	for _, suite := range suites {
		var sums string
		for _, component := range components {
			for _, arch := range []string{"amd64", "arm64"} {
				folder := component + "/binary-" + arch
				for _, format := range a.opts.Formats {
					name := strings.TrimSuffix(folder+"/Packages."+format, ".")
					data := compress(a.t, format, []byte(indexes[suite+"/"+folder]))
					sums += fmt.Sprintf(" %x %d %s\n", sha256.Sum256(data), len(data), name)
					files["dists/"+suite+"/"+name] = data
					if a.opts.ByHash {
						files[fmt.Sprintf("dists/%s/%s/by-hash/SHA256/%x", suite, folder, sha256.Sum256(data))] = data
					}
				}
			}
		}
		files["dists/"+suite+"/InRelease"] = a.release(suite, components, sums)
		for name := range files {
			if strings.HasPrefix(name, "dists/"+suite+"/") {
				archives[name] = a.archiveOf(suite)
			}
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	*a.latest(), a.debs = state{a.opts.Date, files, archives}, debs
}

func (a *Archive) archiveOf(suite string) pins.Archive {
	switch {
	case a.opts.Ubuntu:
		return pins.Ubuntu
	case strings.HasSuffix(suite, "-security"):
		return pins.DebianSecurity
	}
	return pins.Debian
}

func (a *Archive) pin(p Package, data []byte) pins.Deb {
	// As in Debian, a file's name leaves out the epoch.
	version := p.Version[strings.Index(p.Version, ":")+1:]
	return pins.Deb{
		Name: pins.AptPackage(p.Name), Version: p.Version, Arch: p.Arch, Stage: pins.StageDaily, Archive: a.archiveOf(p.Suite),
		Path:     fmt.Sprintf("pool/%s/%s_%s_%s.deb", p.Component, p.Name, version, p.Arch),
		Snapshot: a.opts.Date.Add(importLag).UTC().Format(timeLayout),
		Size:     int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Depends: p.Depends, Provides: p.Provides,
	}
}

func (a *Archive) release(suite string, components []string, sums string) []byte {
	text := fmt.Sprintf("Suite: %s\nCodename: %s\nDate: %s\nArchitectures: amd64 arm64\nComponents: %s\n",
		suite, suite, a.opts.Date.UTC().Format(time.RFC1123), strings.Join(components, " "))
	if !a.opts.ValidUntil.IsZero() {
		text += "Valid-Until: " + a.opts.ValidUntil.UTC().Format(time.RFC1123) + "\n"
	}
	if a.opts.ByHash {
		text += "Acquire-By-Hash: yes\n"
	}
	text += "SHA256:\n" + sums
	if a.opts.Unsigned {
		return []byte(text)
	}
	var signed bytes.Buffer
	w, err := clearsign.Encode(&signed, a.key.PrivateKey, a.pgpConfig())
	require.NoError(a.t, err)
	_, err = w.Write([]byte(text))
	require.NoError(a.t, err)
	require.NoError(a.t, w.Close())
	return signed.Bytes()
}

// Pin returns the pin, in the daily stage, of the last published package of this name.
func (a *Archive) Pin(name string) pins.Deb {
	a.t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	require.Contains(a.t, a.debs, name)
	return a.debs[name]
}

// Edit lets a test damage the archive. Paths are relative to its root.
func (a *Archive) Edit(change func(files map[string][]byte)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(a.latest().files)
}

// Requests lists the paths asked for so far, as they were sent.
func (a *Archive) Requests() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}
