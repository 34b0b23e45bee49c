package doctor

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

func TestEachLackHasItsFix(t *testing.T) {
	all := engine.Limits{Memory: true, Swap: true, Pids: true, CPUs: true, CPUShares: true}
	noSwap := all
	noSwap.Swap = false
	gVisor := engine.Facts{Runtimes: []string{"runc", "runsc"}, DefaultRuntime: "runc"}
	on := func(f engine.Facts) host { return host{facts: f} }
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o755))
	unmade := filepath.Join(t.TempDir(), "not", "yet")

	for name, c := range map[string]struct {
		got         Finding
		status      Status
		detail, fix string
	}{
		"all limits":   {on(engine.Facts{Limits: all}).limits(), OK, "memory, swap, pids", ""},
		"no swap":      {on(engine.Facts{Limits: noSwap}).limits(), Warning, "not enforced: swap (", "swapaccount=1"},
		"rootless v1":  {on(engine.Facts{Rootless: true, CgroupVersion: "1"}).limits(), Warning, "memory", "needs cgroup v2"},
		"rootless v2":  {on(engine.Facts{Rootless: true, CgroupVersion: "2"}).limits(), Warning, "CPUs", "Delegate="},
		"no seccomp":   {host{}.seccomp(), Warning, "does not filter", "unconfined"},
		"runtimes":     {on(gVisor).runtimes(""), OK, "gets runc; Spec.Runtime also takes runsc", ""},
		"a runtime":    {on(gVisor).runtimes("runsc"), OK, "gets runsc", ""},
		"no runtime":   {on(gVisor).runtimes("kata"), Failed, "no runtime kata, only runc, runsc", "daemon.json"},
		"small VM":     {on(engine.Facts{Memory: 1 << 30}).memory(), Warning, "1GiB", "4 GiB"},
		"remote":       {host{remote: true}.engine(), Warning, "cannot mount", "DOCKER_HOST"},
		"AVX2":         {host{arch: "amd64", avx2: true}.processor(pins.AMD64), OK, "has it", ""},
		"no AVX2":      {host{arch: "amd64"}.processor(pins.AMD64), Failed, "132", "-cpu host"},
		"arm64":        {host{arch: "arm64"}.processor(pins.ARM64), OK, "not needed", ""},
		"emulated":     {host{arch: "arm64"}.processor(pins.AMD64), Warning, "emulated", "Choice.Platform"},
		"room":         {disk{fix: "tidy"}.examineFolder(unmade, nil), OK, "free for " + unmade, ""},
		"little room":  {disk{recommended: math.MaxUint64, fix: "tidy"}.examineFolder(unmade, nil), Warning, "free for", "tidy"},
		"no room":      {disk{minimum: math.MaxUint64, fix: "tidy"}.examineFolder(unmade, nil), Failed, "free for", "tidy"},
		"not a folder": {cacheDisk.examineFolder(filepath.Join(file, "boxbuild"), nil), Failed, "cannot write", "XDG_CACHE_HOME"},
	} {
		assert.Equal(t, c.status, c.got.Status, name)
		assert.Contains(t, c.got.Detail, c.detail, name)
		assert.Contains(t, c.got.Fix, c.fix, name)
		assert.Equal(t, c.fix == "", c.got.Fix == "", name)
	}
}

func TestArchivesAreAskedInTheOrderOfABuild(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/full/") {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	root := strings.Replace(server.URL, "://", "://user:secret@", 1)
	sample := pins.Deb{Archive: pins.DebianSecurity, Path: "pool/a.deb", Snapshot: "20260101T000000Z"}

	for _, c := range []struct {
		mirrors   []string
		snapshots string
		status    Status
		want      string
	}{
		{[]string{root + "/full"}, "off", OK, "/full"},
		{nil, root + "/full", OK, "throttles"},
		{[]string{root + "/empty"}, root + "/full", Warning, "/empty"},
		{[]string{root + "/empty"}, "off", Failed, "Choice.Fallback"},
		{nil, "off", Failed, "BOXBUILD_APT_SECURITY_MIRROR"},
	} {
		apt := sources.Apt{Mirrors: map[pins.Archive][]string{sample.Archive: c.mirrors}, Snapshots: c.snapshots}
		got := examineArchive(t.Context(), web.New(web.Options{}), apt, sample)
		assert.Equal(t, c.status, got.Status, got)
		assert.Contains(t, got.Detail+got.Fix, c.want)
		assert.NotContains(t, got.Detail, "secret")
	}
}

func TestABareHostIsToldEverythingAtOnce(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for _, setting := range []string{"BOXBUILD_APT_MIRROR", "BOXBUILD_APT_SECURITY_MIRROR", "BOXBUILD_APT_SNAPSHOT", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY"} {
		t.Setenv(setting, server.URL)
	}
	report := Examine(t.Context(), Options{
		Engine:  func(context.Context) (*engine.Client, error) { return nil, engine.ErrUnavailable },
		Builder: func(context.Context) (string, error) { return "", errors.New("no builder") },
		Box: pins.Box{
			Platform: pins.ARM64,
			Debs:     []pins.Deb{{Archive: pins.Debian, Path: "large", Size: 9}, {Archive: pins.Debian, Path: "small", Size: 1}},
			Pip:      pins.Wheel{Name: "pip"},
			Opencode: pins.Opencode{Package: "opencode", Version: "1.0.0"},
			Harness:  pins.Harness{Kind: pins.HarnessPinned, Repository: server.URL},
		},
	})

	assert.False(t, report.OK)
	var failed []string
	for _, f := range report.Findings {
		if f.Status == Failed && !strings.HasSuffix(f.Name, "-disk") {
			failed = append(failed, f.Name)
			assert.NotEmpty(t, f.Fix, f.Name)
		}
	}
	assert.Equal(t, []string{"engine", "builder", "apt-debian", "python-index", "npm-registry", "harness"}, failed)
}
