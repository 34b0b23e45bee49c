package sandbox

import (
	"strings"
	"testing"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/container"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

func TestBadSandboxesAreRefusedWithoutAnEngine(t *testing.T) {
	dir := t.TempDir()
	s := New(&container.Engine{State: state.Store(t.TempDir())})
	for _, id := range []string{"", "../x", "-x", "a b", "a\x1b[2J", "a\n", strings.Repeat("a", 129)} {
		_, err := s.Create(t.Context(), id, CreateOptions{})
		assert.ErrorIs(t, err, fault.ErrInvalid, id)
		assert.NotContains(t, err.Error(), "\x1b")
	}
	for want, opts := range map[string]CreateOptions{
		`"../x" cannot name`:         {Repos: []Repo{{"../x", dir}}},
		`".." cannot name`:           {Repos: []Repo{{"..", dir}}},
		"two repositories are named": {Repos: []Repo{{"a", dir}, {"a", t.TempDir()}}},
		"overlap":                    {Repos: []Repo{{"a", dir}, {"b", dir + "/."}}},
		"has no path":                {Repos: []Repo{{"a", ""}}},
		"does not exist":             {Repos: []Repo{{"a", dir + "/missing"}}},
		"over the limit of 256":      {Repos: make([]Repo, 257)},
		"disk limit of -1":           {Disk: -1},
		"disk limit of 5 bytes":      {Disk: 5},
		"has a scheme other than":    {NATSURL: "http://h"},
	} {
		_, err := s.Create(t.Context(), "w", opts)
		assert.ErrorIs(t, err, fault.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
	assert.NoDirExists(t, s.dir)
}

func TestContainerNamesShowTheIDAndDoNotCollide(t *testing.T) {
	s := New(&container.Engine{State: state.Store("/state")})
	name := s.containerName("0123456789abcdef-one")
	assert.Equal(t, "boxbuild-0123456789ab-"+text.ShortHash("/state/sandboxes\x000123456789abcdef-one"), name)
	assert.NotEqual(t, name, s.containerName("0123456789abcdef-two"))
	assert.NotEqual(t, name, New(&container.Engine{State: state.Store("/other")}).containerName("0123456789abcdef-one"))
}

func TestParseNATS(t *testing.T) {
	const moved = "nats://host.docker.internal:4222"
	host := []string{"host.docker.internal:4222"}
	for given, want := range map[string]natsAddress{
		"nats://localhost:4222":             {moved, moved, host, true},
		"LocalHost.:4222":                   {moved, moved, host, true},
		"nats://127.8.0.1:4222":             {moved, moved, host, true},
		"nats://[::1]:4222":                 {moved, moved, host, true},
		"nats://0.0.0.0:4222":               {moved, moved, host, true},
		"tls://localhost":                   {"tls://host.docker.internal", "tls://host.docker.internal", host, true},
		"nats://localhost.example":          {"nats://localhost.example", "nats://localhost.example", []string{"localhost.example:4222"}, false},
		"nats://me:p%40ss@a:1, wss://tok@b": {"nats://me:p%40ss@a:1,wss://tok@b", "nats://xxxxx@a:1,wss://xxxxx@b", []string{"a:1", "b:443"}, false},
	} {
		got, err := parseNATS(given)
		require.NoError(t, err, given)
		assert.Equal(t, want, got, given)
	}
	for _, given := range []string{"nats://", "a,", "nats://me:secret@h:0", "nats://me:secret@h:70000", "nats://me:1/secret@h", "nats://me:1#secret@h", "nats://me:secret%@h", strings.Repeat("a", 5000)} {
		_, err := parseNATS(given)
		require.ErrorIs(t, err, fault.ErrInvalid, given)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func FuzzParseNATS(f *testing.F) {
	f.Add("nats://u:p@localhost:4222,tls://[::1]")
	f.Add("a:1")
	f.Fuzz(func(t *testing.T, given string) {
		if first, err := parseNATS(given); err == nil {
			require.Equal(t, strings.Count(first.masked, "@"), strings.Count(first.masked, "//xxxxx@"))
			require.NotContains(t, first.url, "\x00")
		}
	})
}

func TestParseDu(t *testing.T) {
	const out = "4096\t/workspace\n12\t/var/tmp\n4108\ttotal\n"
	for _, c := range []struct {
		stdout, stderr string
		total          int64
		complete       bool
	}{
		{out, "", 4108, true},
		{out, "du: cannot access '/var/tmp/x': No such file or directory\n", 4108, true},
		{out, "du: cannot read directory '/var/tmp/x': Permission denied\n", 4108, false},
		{"4096\t/workspace\n", "", 0, false},
		{"-5\ttotal\n", "", 0, false},
	} {
		total, complete := parseDu(c.stdout, c.stderr)
		assert.Equal(t, c.total, total, c)
		assert.Equal(t, c.complete, complete, c)
	}
}

func FuzzParseDu(f *testing.F) {
	f.Add("99999999999999999999\ttotal\n", "")
	f.Fuzz(func(t *testing.T, stdout, stderr string) {
		total, _ := parseDu(stdout, stderr)
		require.GreaterOrEqual(t, total, int64(0))
	})
}

func TestLoadIsComputedAsDockerStatsDoes(t *testing.T) {
	assert.EqualValues(t, 70, memoryInUse(api.MemoryStats{Usage: 100, Stats: map[string]uint64{"total_inactive_file": 30, "inactive_file": 5}}))
	assert.EqualValues(t, 95, memoryInUse(api.MemoryStats{Usage: 100, Stats: map[string]uint64{"inactive_file": 5}}))
	assert.EqualValues(t, 100, memoryInUse(api.MemoryStats{Usage: 100, Stats: map[string]uint64{"inactive_file": 500}}))

	sample := func(at, used time.Duration) api.StatsResponse {
		return api.StatsResponse{Read: time.Unix(0, 0).Add(at), CPUStats: api.CPUStats{CPUUsage: api.CPUUsage{TotalUsage: uint64(used)}}}
	}
	before, after := sample(time.Second, time.Second), sample(3*time.Second, 4*time.Second)
	assert.InDelta(t, 150, cpuPercent(before, after), 0.001)
	assert.Zero(t, cpuPercent(before, sample(time.Second, 2*time.Second)))
	assert.Zero(t, cpuPercent(after, before))
}
