package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/testbox"
)

const (
	// releaseSamples has what the release's binary stored, and record.sh there says how.
	releaseSamples = "testdata/release"
	// releaseRoot is where it did so. The names of its volumes and records are hashes of paths.
	releaseRoot = "/tmp/boxbuild-release"
)

// An upgrader has used the release, and now has this boxbuild.
type upgrader struct {
	*sandboxUser
	// renamed lists pairs: a name in the samples, and what this run has in its place.
	renamed []string
}

// newUpgrader puts the samples' files on the disk, and their volumes and containers in the engine.
func newUpgrader(t *testing.T) *upgrader {
	testbox.Long(t)
	unlock, err := state.Lock{Path: releaseRoot + ".lock"}.Wait(t.Context())
	require.NoError(t, err)
	t.Cleanup(unlock)
	require.NoError(t, os.RemoveAll(releaseRoot))
	require.NoError(t, os.Mkdir(releaseRoot, 0o755))
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(releaseRoot)) })
	testbox.Must(t, exec.Command("tar", "-xpzf", filepath.Join(releaseSamples, "files.tar.gz"), "-C", releaseRoot, "--numeric-owner"))

	image := releasedImage(t)
	testbox.CleanState(t, releaseRoot)
	index, provider := egressEnv(t), whichKey(t)
	u := &upgrader{sandboxUser: newSandboxUserIn(t, "", releaseRoot+"/state").withKey(firstKey)}
	u.env = append(append(u.env, index...), "BOXBUILD_TRUST=", "GIT_CONFIG_GLOBAL="+newGitHost(t).outside+"/gitconfig")
	indexURL := strings.TrimPrefix(index[slices.IndexFunc(index, func(v string) bool { return strings.HasPrefix(v, "PIP_INDEX_URL=") })], "PIP_INDEX_URL=")
	u.renamed = []string{":18901/simple", indexURL[strings.LastIndex(indexURL, ":"):], "http://127.0.0.1:18902/v1", provider}

	var containers []container.InspectResponse
	u.decode("containers.json", &containers)
	inspected, err := u.engine.ImageInspect(t.Context(), image)
	require.NoError(t, err)
	u.renamed = append(u.renamed, containers[0].Image, inspected.ID, containers[0].Config.Image, image)
	u.decode("containers.json", &containers)
	u.restore(containers)

	log := releaseRoot + "/state/boxbuild/sandboxes/log/events-0000000000000001.jsonl"
	require.NoError(t, os.WriteFile(log, []byte(u.read(log)), 0o600))
	return u
}

// restore makes the volumes and containers. The engine chooses the IDs, and the names of anonymous volumes.
func (u *upgrader) restore(containers []container.InspectResponse) {
	t, ctx := u.t, u.t.Context()
	var volumes []client.VolumeCreateOptions
	u.decode("volumes.json", &volumes)
	made := map[string]string{}
	for _, volume := range volumes {
		if strings.HasPrefix(volume.Name, "boxbuild-") {
			// A test that was killed may have left it.
			testbox.RemoveVolume(t, u.engine, volume.Name)
			t.Cleanup(func() { testbox.RemoveVolume(t, u.engine, volume.Name) })
			_, err := u.engine.VolumeCreate(ctx, volume)
			require.NoError(t, err)
			made[volume.Name] = volume.Name
		}
	}
	for _, old := range containers {
		created := u.create(old)
		u.renamed = append(u.renamed, old.ID, created)
		now, err := u.engine.ContainerInspect(ctx, created, client.ContainerInspectOptions{})
		require.NoError(t, err)
		for _, was := range old.Mounts {
			is := now.Container.Mounts[slices.IndexFunc(now.Container.Mounts, func(m container.MountPoint) bool { return m.Destination == was.Destination })]
			made[was.Name], u.renamed = is.Name, append(u.renamed, was.Name, is.Name)
		}
	}
	fill := []string{"run", "--rm", "--network=none", "--user=0", "--entrypoint=cp", "--volume=" + releaseRoot + "/volumes:/from:ro"}
	for was, is := range made {
		fill = append(fill, "--volume="+is+":/to/"+was+":nocopy")
	}
	testbox.Must(t, exec.Command("docker", append(fill, u.image, "-a", "/from/.", "/to")...))
}

// create needs for a moment the git guard's files, which the release removed when it stopped the sandbox.
func (u *upgrader) create(old container.InspectResponse) (id string) {
	for _, m := range old.HostConfig.Mounts {
		if m.Type == mount.TypeBind && !files.Exists(m.Source) {
			require.NoError(u.t, os.MkdirAll(m.Source, 0o700))
			defer func() { require.NoError(u.t, os.Remove(m.Source)) }()
		}
	}
	created, err := u.engine.ContainerCreate(u.t.Context(), client.ContainerCreateOptions{Name: old.Name, Config: old.Config, HostConfig: old.HostConfig})
	require.NoError(u.t, err)
	return created.ID
}

// read returns a file's text with this run's names.
func (u *upgrader) read(path string) string {
	data, err := os.ReadFile(path)
	require.NoError(u.t, err)
	return strings.NewReplacer(u.renamed...).Replace(string(data))
}

func (u *upgrader) sample(name string) string { return u.read(filepath.Join(releaseSamples, name)) }

func (u *upgrader) decode(sample string, into any) {
	require.NoError(u.t, json.Unmarshal([]byte(u.sample(sample)), into))
}

// project is one of the samples' projects, for a test or its subtest.
func (u *upgrader) project(t *testing.T, name string) serviceTeam {
	return serviceTeam{team{t, filepath.Join(releaseRoot, name)}, slices.Clip(u.env)}
}
