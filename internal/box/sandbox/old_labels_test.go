package sandbox

import (
	"testing"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/service"
	"boxbuild/internal/state"
)

// The labels are as the releases wrote them.
func TestTheLabelsOfAnOlderSandboxAreReadAsAPlan(t *testing.T) {
	s := onFake(t, nil, nil)
	box := &Sandbox{ContainerName: "c", Image: "box:1", Repos: []Repo{{"api", "/src/api"}}}
	found := &api.InspectResponse{
		Config: &api.Config{
			Cmd: []string{"/usr/local/libexec/boxbuild/sandbox-main", "/bin/sh", "-c",
				`until /usr/local/libexec/boxbuild/await-relay 2>/dev/null; do sleep 1; done; exec "$@"`, "boxbuild", "make", "serve"},
			Labels: map[string]string{
				"boxbuild.sandbox.guard":  `[{"source":"/src/api/.git","target":"/workspace/api/.git","dir":true}]`,
				"boxbuild.sandbox.hidden": `["/workspace/api/.env"]`,
				"boxbuild.sandbox.mounts": `[{"source":"/src/api","target":"/workspace/api"},{"source":"/src/data","target":"/data","readOnly":true}]`,
				"boxbuild.network": `{"v":2,"mode":"allowlist","allow":["db.example:5432"],"provider":"https://models.example","indexes":["https://index.example"],
					"ports":[{"host":"127.0.0.1:8001","box":8000}],"key":true,"providerName":"openai","providerHeader":"api-key","maxTokens":5,"tcp":true}`,
				"boxbuild.services": `{"v":1,"owner":"5a","image":"sha256:1d","limits":{"memory":1073741824,"cpus":0,"cpuShares":0,"pids":0},
					"services":{"db":{"preset":"postgres","stop":2}}}`,
			},
		},
		Mounts: []api.MountPoint{
			{Type: mount.TypeBind, Source: "/state/empty", Destination: "/workspace/api/.env"},
			{Type: mount.TypeVolume, Name: "private", Destination: "/workspace/api/.venv", RW: true},
		},
	}
	p, err := s.planOf(t.Context(), box, found)
	require.NoError(t, err)

	assert.Equal(t, []string{"make", "serve"}, p.Command)
	assert.Equal(t, plan.Workspace{
		Folders: mounts.Folders{{Source: "/src/api", Target: "/workspace/api"}, {Source: "/src/data", Target: "/data", ReadOnly: true}},
		Private: []string{"/workspace/api/.venv"}, Hidden: []string{"/workspace/api/.env"},
		Covers: []mounts.Mount{{Source: "/state/empty", Target: "/workspace/api/.env", ReadOnly: true}},
		Hide:   hide.Rules{Unseen: []string{"/src/api/.venv"}},
		Git:    []mounts.Mount{{Source: "/src/api/.git", Target: "/workspace/api/.git", Dir: true}},
	}, p.Workspace)
	assert.Equal(t, plan.Network{
		Mode:   plan.Allowlist,
		Routes: gateway.Routes{Proxy: true, Allow: []string{"db.example:5432"}, Sources: []gateway.Source{{Kind: gateway.SourcePython, URL: "https://index.example"}}, Legacy: true, Ports: []gateway.Port{{Host: "127.0.0.1:8001", Box: 8000}}, MaxTokens: 5},
		HasKey: true, RelaysProvider: true,
		Provider: plan.Provider{Name: "openai", URL: "https://models.example", Header: "api-key"},
	}, p.Network)
	assert.Equal(t, plan.Services{Owner: "5a", Image: "sha256:1d", All: map[string]plan.Service{"db": {Service: service.Service{Preset: "postgres"}, Stop: 2}}}, p.Services)
	assert.EqualValues(t, 1<<30, p.Server("db").Confinement.Limits.Memory)

	found.Config.Labels = map[string]string{"boxbuild.sandbox.writable-git": "[]"}
	p, err = s.planOf(t.Context(), box, found)
	require.NoError(t, err)
	assert.True(t, p.Workspace.WritableGit)
	assert.Equal(t, plan.Network{Mode: plan.Open, Routes: gateway.Routes{Legacy: true}}, p.Network)

	found.Config.Labels["boxbuild.network"] = "{"
	_, err = s.planOf(t.Context(), box, found)
	assert.ErrorContains(t, err, "boxbuild.network")
}

func TestAnOriginOfALaterVersionIsRefused(t *testing.T) {
	found := &api.InspectResponse{Config: &api.Config{Labels: map[string]string{labelSandboxOrigin: `{"elsewhere":{"TOKEN":"vault"},"v":2}`}}}
	_, err := onFake(t, nil, nil).findHostSide(t.Context(), &Sandbox{}, found, &plan.Plan{}, StartOptions{})
	assert.ErrorIs(t, err, state.ErrNewer)
}
