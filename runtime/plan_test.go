package runtime

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/go-units"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// A planInput is all that a plan is made from. No test of it needs a daemon or a folder.
type planInput struct {
	spec  Spec
	req   request
	facts facts
}

// newPlanInput describes the plainest box of a kind, on Docker.
func newPlanInput(kind plan.Kind) *planInput {
	in := &planInput{spec: Spec{Image: "box:1"}, req: request{Kind: kind}, facts: facts{Engine: cluster, User: plan.User{UID: 501, GID: 20}}}
	in.facts.Image = container.Image{ID: "sha256:1d", Agent: agent.Default, Entrypoint: []string{contract.Entrypoint}, Command: []string{"opencode"}, ForwardsPorts: true, HasHelper: true}
	in.facts.Files.Folders = mounts.Folders{{Source: "/src/shop", Target: contract.Workspace}}
	switch kind {
	case plan.Run:
		in.facts.Owner, in.facts.Name = "/src/shop", "boxbuild-run-1"
	case plan.Sandbox:
		in.req.WorkspaceID, in.req.SandboxID, in.facts.Owner, in.facts.Name = "shop", "5a", "5a", "boxbuild-shop-1"
		in.facts.Files.Folders[0].Target += "/shop"
	case plan.Editor:
		in.req.WorkspaceID = "box-shop"
	case plan.Pod:
		in.req.WorkspaceID, in.facts.Files.Folders, in.facts.Image = "box-shop", nil, container.Image{Agent: agent.Default, HasHelper: true}
	}
	return in
}

func (in *planInput) plan(t *testing.T) (*plan.Plan, plan.Payload) {
	require.NoError(t, in.spec.Validate())
	made, payload, err := makePlan(in.spec, in.req, in.facts)
	require.NoError(t, err)
	return made, payload
}

func (in *planInput) withNetwork(mode NetworkMode) *planInput {
	in.spec.Network.Mode = mode
	in.spec.Env = map[string]string{"OPENCODE_API_KEY": "s3cret-key", "https_proxy": "http://me:s3cret@proxy.example"}
	in.req.Command = []string{"curl", "-u", "s3cret-key"}
	if mode != NetworkNone {
		in.spec.Ports = []Port{{Host: 8001, Box: 8000}}
	}
	if mode == NetworkAllowlist {
		in.spec.Network.Allow = []string{"*.example.com", "db.example:5432"}
	}
	if mode == NetworkAllowlist {
		in.withRegistry(gateway.SourcePython, "https://me:s3cret@index.example/simple")
	}
	return in
}

func (in *planInput) withServices() *planInput {
	in.spec.Services = map[string]Service{"cache": {Command: []string{"memcached"}, Port: 11211}, "db": {Image: "db:8", Port: 3306, Env: map[string]string{"NAME": "shop"}}}
	in.facts.Services, _ = completeServices(in.spec, func(string, string) (ocispec.ImageConfig, error) {
		return ocispec.ImageConfig{StopSignal: "SIGINT", Volumes: map[string]struct{}{"/data": {}}}, nil
	})
	return in
}

// withFiles has every way in which a folder's files are protected, some of them inside each other.
func (in *planInput) withFiles() *planInput {
	files := &in.facts.Files
	files.Folders = append(files.Folders, mounts.Mount{Source: "/src/data", Target: "/data", ReadOnly: true})
	files.Private = []string{"/home/box/.cargo", "/workspace/node_modules", "/workspace/plans/.venv"}
	files.ReadOnly = []string{"/src/shop/ci/deploy.sh", "/src/shop/node_modules/x"}
	files.Hide = hide.Rules{Files: []string{"/src/shop/env/local"}}
	for path, dir := range map[string]bool{"env/local": false, "keys/id_rsa": false, "plans": true} {
		files.Covers = append(files.Covers, hide.Cover{File: hide.File{Path: "/src/shop/" + path, Origin: "/src/shop/" + path, Dir: dir}, Source: "/state/empty"})
	}
	slices.SortFunc(files.Covers, func(a, b hide.Cover) int { return strings.Compare(a.Path, b.Path) })
	files.Hidden = []string{"/workspace/env/local", "/workspace/keys/id_rsa", "/workspace/plans"}
	in.spec.Certificates, in.spec.TimeZone, in.spec.Env = []byte("PEM"), []byte("TZif"), map[string]string{"TZ": "Europe/Kyiv"}
	if in.req.Kind == plan.Run {
		in.facts.Git = []mounts.Mount{
			{Source: "/src/shop/.git", Target: "/workspace/.git", Dir: true},
			{Source: "/state/config", Target: "/workspace/.git/config", ReadOnly: true},
			{Source: "/src/shop/plans/.git/config", Target: "/workspace/plans/.git/config", ReadOnly: true},
		}
		in.facts.GitView = []mounts.Mount{{Source: "/state/view", Target: contract.GitView, ReadOnly: true, Dir: true}}
		in.facts.Unkept, in.req.Dir = []string{"/src/shop/models/large"}, "/workspace/node_modules/a"
	}
	return in
}

func (in *planInput) withClone() *planInput {
	target := in.facts.Files.Folders[0].Target
	in.req.Clone, in.spec.Mounts = "fix", []Mount{{Source: "/src/data", Target: "/data"}}
	in.facts.Files.Folders, in.facts.Clones = nil, []mounts.Mount{{Volume: true, Source: "boxbuild-clone-v1-c1", Target: target, NoCopy: true}}
	return in
}

func goldenInputs() map[string]*planInput {
	all := map[string]*planInput{
		"run-files": newPlanInput(plan.Run).withFiles(), "editor-files": newPlanInput(plan.Editor).withFiles(),
		"run-clone": newPlanInput(plan.Run).withClone(), "sandbox-clone": newPlanInput(plan.Sandbox).withClone(),
		"run-own-entrypoint": newPlanInput(plan.Run).withServices(),
	}
	for _, kind := range []plan.Kind{plan.Run, plan.Sandbox, plan.Editor, plan.Pod} {
		all[string(kind)+"-services"] = newPlanInput(kind).withServices()
		for _, mode := range []NetworkMode{NetworkOpen, NetworkAllowlist, NetworkNone} {
			all[fmt.Sprint(kind, "-", mode)] = newPlanInput(kind).withNetwork(mode)
		}
	}
	all["run-own-entrypoint"].facts.Image.Entrypoint = []string{"/start"}
	for name, change := range map[string]func(*facts){
		"podman":          func(f *facts) { f.Engine.Name, f.Engine.SELinux = "Podman", true },
		"podman-rootless": func(f *facts) { f.Engine.Name, f.Engine.Rootless, f.Engine.Limits = "Podman", true, engine.Limits{} },
		"docker-rootless": func(f *facts) {
			f.Engine.Rootless, f.Engine.Limits.Swap = true, false
			_ = f.chooseUser(Spec{}, nil)
		},
		"docker-remapped": func(f *facts) { f.Engine.UserNSRemap = true },
		"docker-remote":   func(f *facts) { f.Remote, f.Files.Folders = true, nil },
	} {
		in := newPlanInput(plan.Run).withNetwork(NetworkOpen).withServices()
		change(&in.facts)
		all["engine-"+name] = in
	}
	return all
}

// To accept a change, run: go test ./runtime -run TestPlans -update
func TestPlans(t *testing.T) {
	for name, in := range goldenInputs() {
		t.Run(name, func(t *testing.T) {
			made, payload := in.plan(t)
			assert.NotContains(t, made.Encode(), "s3cret")
			stored, err := plan.Read(map[string]string{plan.Label: made.Encode()})
			require.NoError(t, err)
			// The rest comes from the stored plan, as it does at a sandbox's start.
			shown := map[string]any{"plan": stored, "payload": map[string]any{
				"env": payload.Env, "command": payload.Command, "files": slices.Sorted(maps.Keys(payload.Files)),
				"credentials": payload.Credentials, "warnings": warningsOf(payload),
			}}
			for _, name := range stored.Services.Names() {
				server := stored.Server(name)
				shown["server of "+name], shown["waiter"] = server, stored.Waiter().Entrypoint
				if server.ProcessesOf != "" {
					shown["keeper of "+name] = stored.Keeper(name)
				}
			}
			assertGolden(t, filepath.Join("testdata", "plans", name+".yaml"), shown)
		})
	}
}

// assertGolden compares as YAML, which takes half the lines of JSON.
func assertGolden(t *testing.T, file string, value any) {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	var plain any
	require.NoError(t, yaml.Unmarshal(encoded, &plain))
	got, err := yaml.Marshal(plain)
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(file, got, 0o644))
	}
	want, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got))
}

func TestABoxWithJavaHasRoomInTmp(t *testing.T) {
	in := newPlanInput(plan.Pod).withNetwork(NetworkAllowlist)
	in.facts.Image.Toolchains = []string{contract.JavaToolchain}
	for memory, want := range map[int64]string{0: "size=2048m", 16 * units.GiB: "size=8192m", 200 * units.MiB: "size=128m"} {
		in.spec.Limits.Memory = memory
		made, payload := in.plan(t)
		for _, part := range made.Parts(payload) {
			if cmp.Or(part.ScratchOf, part.Name) == plan.BoxPart {
				assert.Contains(t, part.Tmpfs["/tmp"], want, part.Name)
			}
		}
	}
}

func TestAnExportMissesOnlyTheSecretsThatAPlanWould(t *testing.T) {
	t.Setenv("OF_HOST", "value")
	spec := Spec{Env: map[string]string{"OF_ENV": "value"}}
	spec.Network.Secrets = map[string]Secret{"GIVEN": {Value: "value"}, "OF_ENV": {}, "OF_HOST": {}, "MISSING": {}}
	assert.Equal(t, []string{"UNSET", "MISSING"}, missingValues(spec, []string{"OF_ENV", "UNSET"}))
}

func TestPlanningChangesNoneOfItsInputs(t *testing.T) {
	untouched := goldenInputs()
	for name, in := range goldenInputs() {
		first, _ := in.plan(t)
		second, _ := in.plan(t)
		assert.Equal(t, first, second, name)
		assert.Equal(t, untouched[name], in, name)
	}
}

func TestOnlyAPlainRunTakesAnImageWithNoHelper(t *testing.T) {
	for name, in := range goldenInputs() {
		in.facts.Image.HasHelper = false
		delete(in.spec.Env, "OPENCODE_API_KEY") // It would need the gateway.
		_, _, err := makePlan(in.spec, in.req, in.facts)
		if slices.Contains([]string{"run-open", "run-none"}, name) {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, "build it again with 'boxbuild image'", name)
		}
	}
}

func TestAPlanOfAnotherVersionIsRefused(t *testing.T) {
	_, err := plan.Read(map[string]string{plan.Label: `{"v":99}`})
	assert.ErrorContains(t, err, "use the boxbuild that made the box")
}
