package container

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

func bareBlueprint(limits Limits) *Blueprint {
	limits = limits.WithDefaults()
	return &Blueprint{Config: &api.Config{}, Host: &api.HostConfig{SecurityOpt: []string{"no-new-privileges"}, Resources: api.Resources{
		Memory: limits.Memory, MemorySwap: limits.Memory, PidsLimit: &limits.Pids, CPUShares: limits.CPUShares, NanoCPUs: int64(limits.CPUs * 1e9),
	}}}
}

func TestSpecsThatMakeNoSense(t *testing.T) {
	require.NoError(t, Spec{}.Validate())
	many := map[string]string{}
	for i := range maxVariables + 1 {
		many[fmt.Sprint("K", i)] = ""
	}
	for want, spec := range map[string]Spec{
		"Limits.Memory=4g": {Limits: Limits{Memory: 512}},
		"NaN CPUs":         {Limits: Limits{CPUs: math.NaN()}},
		"Limits.CPUShares": {Limits: Limits{CPUShares: 1}},
		"Limits.Pids":      {Limits: Limits{Pids: -1}},
		"Spec.User":        {User: "alice"},
		"NUL byte":         {Env: map[string]string{"A": "s3cret\x00"}},
		"is empty, or":     {Env: map[string]string{"A=s3cret": ""}},
		"128 KiB":          {Env: map[string]string{"A": strings.Repeat("s3cret", 1<<15)}},
		"limit of 10000":   {Env: many},
		"1 to 65535":       {Ports: []Port{{Box: 80}}},
		"published twice":  {Ports: []Port{{Host: 80, Box: 1}, {Host: 80, Box: 2}}},
		"network mode":     {Network: Network{Mode: "host"}},
	} {
		err := spec.Validate()
		require.ErrorIs(t, err, fault.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestPortsBindToLoopback(t *testing.T) {
	b := bareBlueprint(Limits{})
	everywhere := netip.IPv4Unspecified()
	b.publish([]Port{{Host: 8001, Box: 8000}, {HostIP: everywhere, Host: 53, Box: 53, UDP: true}})
	assert.Equal(t, network.PortMap{
		network.MustParsePort("8000/tcp"): {{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: "8001"}},
		network.MustParsePort("53/udp"):   {{HostIP: everywhere, HostPort: "53"}},
	}, b.Host.PortBindings)
}

func TestWhatAnEngineCannotEnforceIsNamed(t *testing.T) {
	able := engine.Facts{Seccomp: true, Limits: engine.Limits{Memory: true, Swap: true, Pids: true, CPUs: true, CPUShares: true}}
	assert.Empty(t, bareBlueprint(Limits{CPUs: 1}).dropUnenforced(able))
	able.Limits.Swap = false
	assert.Equal(t, []string{"the swap limit"}, bareBlueprint(Limits{}).dropUnenforced(able))

	b := bareBlueprint(Limits{CPUs: 1})
	assert.Equal(t, []string{"the memory limit", "the pids limit", "CPU shares", "the CPU limit", "a seccomp profile"}, b.dropUnenforced(engine.Facts{}))
	assert.Zero(t, b.Host.Resources)
}

func TestEnginesThatShiftOrLabelFiles(t *testing.T) {
	b := bareBlueprint(Limits{})
	engine.Facts{Name: "Podman", Rootless: true, SELinux: true}.Adapt(b.Host)
	assert.EqualValues(t, "keep-id", b.Host.UsernsMode)
	assert.Equal(t, []string{"no-new-privileges", "label=disable"}, b.Host.SecurityOpt)

	b = bareBlueprint(Limits{})
	require.NoError(t, b.chooseUser(engine.Facts{Rootless: true}, nil))
	assert.Equal(t, "0:0", b.Config.User)
	require.Len(t, b.Warnings, 1)
	assert.Contains(t, b.Warnings[0], "uid 0")
}

func TestUserSpellings(t *testing.T) {
	for spelling, want := range map[string]string{"501:20": "501:20", "1234": "1234:1234", "root": "0:0", "0": "0:0", "box:root": "1000:0"} {
		u, err := parseUser(spelling)
		require.NoError(t, err)
		assert.Equal(t, want, u.String())
	}
	for _, spelling := range []string{"-1", "1:", ":1", "1:2:3", "4294967296"} {
		_, err := parseUser(spelling)
		assert.ErrorIs(t, err, fault.ErrInvalid, spelling)
	}
}

func TestFindWorkspace(t *testing.T) {
	top := files.RealPath(t.TempDir())
	home, project := top+"/home", top+"/home/project"
	require.NoError(t, os.MkdirAll(project, 0o755))
	t.Setenv("HOME", home)
	t.Chdir(project)
	found := func(dir string) string {
		path, err := FindWorkspace(dir)
		require.NoError(t, err)
		return path
	}

	assert.Equal(t, project, found(""))
	require.NoError(t, os.Symlink(t.TempDir(), "workspace"))
	assert.Equal(t, project, found(""), "a symlink is not followed unasked")
	require.NoError(t, os.Rename("workspace", "link"))
	require.NoError(t, os.Mkdir("workspace", 0o755))
	assert.Equal(t, filepath.Join(project, "workspace"), found(""))
	assert.Equal(t, files.RealPath("link"), found("link"))

	require.NoError(t, os.Symlink(home, "home"))
	require.NoError(t, os.WriteFile("file", nil, 0o644))
	for dir, want := range map[string]string{
		"/": "whole host", "..": "home folder", top: "home folder", "home": "home folder",
		"missing": "does not exist", "file": "not a folder",
	} {
		_, err := FindWorkspace(dir)
		require.ErrorIs(t, err, fault.ErrInvalid, dir)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheRecordsAreNeverMounted(t *testing.T) {
	dir := files.RealPath(t.TempDir())
	e := &Engine{StateDir: dir + "/not/made/yet"}
	err := e.mountFolders(bareBlueprint(Limits{}), []Folder{{Source: dir, Target: contract.Workspace}})
	assert.ErrorContains(t, err, "XDG_STATE_HOME")
}

func TestNoMountOpensWhatAnotherCloses(t *testing.T) {
	b := bareBlueprint(Limits{})
	b.bind("/w/a/before", "/workspace/a/before", false)
	b.bind("/w/a", "/workspace/a", true)
	b.bind("/w/a", "/workspace/a", false)
	b.bind("/w/a/after", "/workspace/a/after", false)
	b.bind("/w/ab", "/workspace/ab", false)
	b.Hidden = []string{"/workspace/secrets"}
	b.bind("/w/secrets/.git/config", "/workspace/secrets/.git/config", true)
	readOnly := map[string]bool{}
	for _, m := range b.Host.Mounts {
		readOnly[m.Target] = m.ReadOnly
	}
	assert.Equal(t, map[string]bool{"/workspace/a": true, "/workspace/a/before": true, "/workspace/a/after": true, "/workspace/ab": false}, readOnly)
}

func TestPodmanIsNeverGivenACommaInMounts(t *testing.T) {
	e, b := &Engine{StateDir: t.TempDir()}, bareBlueprint(Limits{})
	b.bind("/plain:one", "/workspace/plain", false)
	b.bind("/a,rw/config", "/workspace/a,rw/config", true)
	b.bind("/a, b:c", "/workspace", false)
	require.NoError(t, e.respellForPodman(b.Host))

	require.Len(t, b.Host.Mounts, 1)
	require.Len(t, b.Host.Binds, 2)
	assert.Equal(t, "/a,rw/config:/workspace/a,rw/config:ro", b.Host.Binds[0])
	target, err := os.Readlink(strings.TrimSuffix(b.Host.Binds[1], ":/workspace:rw"))
	require.NoError(t, err)
	assert.Equal(t, "/a, b:c", target)

	b.bind("/w/a,b:c", "/workspace/a,b:c", true)
	assert.ErrorIs(t, e.respellForPodman(b.Host), fault.ErrInvalid)
}
