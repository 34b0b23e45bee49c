package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	moby "github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// A pipeline builds the box with no engine at hand. Its layers stay
// uncompressed, which saves the tests a CPU-minute.
type pipeline struct{ registry *daemons.Registry }

type published struct{ Ref, Digest, ConfigDigest, progress string }

func (p *pipeline) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := testbox.Command(t, append([]string{"image", "--progress", "plain"}, args...)...)
	cmd.Env = append(cmd.Env, "DOCKER_HOST=unix:///nonexistent", "DOCKER_CONFIG="+p.registry.DockerConfig)
	return cmd
}

func (p *pipeline) build(t *testing.T, env []string, args ...string) published {
	t.Helper()
	cmd := p.command(t, append(args, "--json", "--compression", "uncompressed")...)
	cmd.Env = append(cmd.Env, env...)
	out := testbox.Run(t, cmd)
	require.Zero(t, out.Code, out.Stderr)
	require.NotContains(t, out.Stdout+out.Stderr, p.registry.Password)
	image := published{progress: out.Stderr}
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &image))
	return image
}

// helperLogin is a login whose password only a credential helper knows.
func (p *pipeline) helperLogin(t *testing.T) []string {
	dir := t.TempDir()
	helper := fmt.Sprintf("#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", p.registry.User, p.registry.Password)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(helper), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"credHelpers": {%q: "test"}}`, p.registry.Host), 0o644))
	return []string{"DOCKER_CONFIG=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH")}
}

func (p *pipeline) skopeo(t *testing.T, image string, flags ...string) testbox.Outcome {
	args := []string{"inspect", "--raw", "--tls-verify=false", "--authfile", filepath.Join(p.registry.DockerConfig, "config.json")}
	return testbox.Run(t, exec.CommandContext(t.Context(), daemons.Tool(t, "skopeo"), append(append(args, flags...), image)...))
}

// configDigest is that of an image as skopeo reads it.
func (p *pipeline) configDigest(t *testing.T, image string) string {
	t.Helper()
	out := p.skopeo(t, image, "--config")
	require.Zero(t, out.Code, out.Stderr)
	return digest.FromString(out.Stdout).String()
}

// commandsRun counts the build steps that a buildkitd has started.
func commandsRun(b *daemons.Buildkit) int {
	return len(regexp.MustCompile(`> creating \w+ \[`).FindAllString(b.Log(), -1))
}

func TestPipeline(t *testing.T) {
	t.Parallel()
	local := testbox.Image(t)
	p := &pipeline{daemons.StartRegistry(t)}
	ref, cacheRef, dir := p.registry.Host+"/team/box:1", p.registry.Host+"/team/box:cache", t.TempDir()
	certs := daemons.NewCerts(t)
	empty := daemons.StartBuildkitTLS(t, certs)

	pushed := p.build(t, p.helperLogin(t), "--tag", ref, "--push",
		"--cache-to", "type=registry,compression=uncompressed,ref="+cacheRef,
		"--cache-to", "type=local,compression=uncompressed,dest="+dir+"/cache")

	t.Run("skopeo reads the pushed image", func(t *testing.T) {
		assert.Equal(t, ref, pushed.Ref)
		assert.Equal(t, pushed.Digest, digest.FromString(p.skopeo(t, "docker://"+ref).Stdout).String())
		assert.Equal(t, pushed.ConfigDigest, p.configDigest(t, "docker://"+ref))
	})

	t.Run("a denied push", func(t *testing.T) {
		denied := p.registry.Host + "/team/denied:1"
		cmd := p.command(t, "--tag", denied, "--push", "--compression", "uncompressed", "--progress", "quiet")
		cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+p.registry.Login("wrong"))
		out := testbox.Run(t, cmd)
		assert.Equal(t, 1, out.Code)
		assert.Empty(t, out.Stdout)
		assert.Contains(t, out.Stderr, denied)
		assert.Contains(t, out.Stderr, "docker login")
		assert.Regexp(t, "unknown|not known", p.skopeo(t, "docker://"+denied).Stderr)
	})

	t.Run("a bad certificate", func(t *testing.T) {
		cmd := p.command(t, "--addr", empty.TLSAddr, "--tlsdir", daemons.NewCerts(t).Dir, "--output", "type=oci,dest=box.tar")
		out := testbox.Run(t, cmd)
		assert.Equal(t, 1, out.Code)
		assert.Contains(t, out.Stderr, "--tlscacert")
		left, err := os.ReadDir(cmd.Dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	})

	t.Run("an empty buildkitd builds from the registry cache over mutual TLS", func(t *testing.T) {
		archive := filepath.Join(t.TempDir(), "box.tar")
		built := p.build(t, nil, "--addr", empty.TLSAddr, "--tlscacert", certs.CA, "--tlscert", certs.ClientCert, "--tlskey", certs.ClientKey,
			"--cache-from", cacheRef, "--output", "type=docker,dest="+archive)
		assert.Zero(t, commandsRun(empty), built.progress)
		assert.Equal(t, pushed.ConfigDigest, built.ConfigDigest)
		assert.Equal(t, pushed.ConfigDigest, p.configDigest(t, "docker-archive:"+archive))
	})

	t.Run("and from the folder cache", func(t *testing.T) {
		testbox.Must(t, exec.Command(daemons.Tool(t, "buildctl"), "--addr", empty.Addr, "prune", "--all"))
		archive := filepath.Join(t.TempDir(), "box.tar")
		built := p.build(t, []string{"BUILDKIT_HOST=" + empty.Addr}, "--cache-from", "type=local,src="+dir+"/cache", "--output", "type=oci,dest="+archive)
		assert.Zero(t, commandsRun(empty), built.progress)
		assert.Equal(t, pushed.ConfigDigest, built.ConfigDigest)
		assert.Equal(t, pushed.ConfigDigest, p.configDigest(t, "oci-archive:"+archive))
	})

	t.Run("stock buildctl solves the printed graph", func(t *testing.T) {
		printed := testbox.Run(t, p.command(t, "--print-llb"))
		require.Zero(t, printed.Code, printed.Stderr)
		line := regexp.MustCompile(`(?m)^buildctl .*$`).FindString(printed.Stderr)
		require.Contains(t, line, "type=oci,")
		line = strings.Replace(line, "type=oci,", "type=oci,compression=uncompressed,", 1)
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(daemons.Tool(t, "buildctl"))+":"+os.Getenv("PATH"))
		cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(printed.Stdout)
		testbox.Must(t, cmd)
		assert.Equal(t, pushed.ConfigDigest, p.configDigest(t, "oci-archive:"+filepath.Join(cmd.Dir, "image.tar")))
	})

	// The engine has these layers under another name, so it fetches only the manifest.
	t.Run("run pulls the published box", func(t *testing.T) {
		eng, err := engine.Connect(t.Context())
		require.NoError(t, err)
		defer func() { _ = eng.Close() }()
		workspace := testbox.Workspace(t)
		run := func(login string) testbox.Outcome {
			cmd := testbox.Command(t, "run", "--workspace", workspace, "--image", ref, "whoami")
			cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+login)
			return testbox.Run(t, cmd)
		}

		out := run(p.registry.Login("wrong"))
		assert.Equal(t, 125, out.Code)
		assert.Contains(t, out.Stderr, "docker login")

		defer func() {
			_, err := eng.ImageRemove(t.Context(), ref, moby.ImageRemoveOptions{})
			assert.NoError(t, err)
		}()
		out = run(p.registry.DockerConfig)
		assert.Equal(t, "box\n", out.Stdout, out.Stderr)
		pulled, err := eng.ImageInspect(t.Context(), ref)
		require.NoError(t, err)
		built, err := eng.ImageInspect(t.Context(), local)
		require.NoError(t, err)
		assert.Equal(t, built.RootFS, pulled.RootFS)
	})
}
