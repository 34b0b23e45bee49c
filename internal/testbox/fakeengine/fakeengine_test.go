package fakeengine

import (
	"context"
	"io"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestTheFakeBehavesAsDockerDoes(t *testing.T) {
	t.Run("fake", func(t *testing.T) {
		failures := []string{"no such file or directory", ""}
		behavesAsDocker(t, Start(t, Options{StartError: func() (message string) {
			message, failures = failures[0], failures[1:]
			return message
		}}).Host)
	})
	t.Run("real", func(t *testing.T) {
		testbox.Long(t)
		real := daemons.StartDocker(t)
		real.ImportPrograms(t, Image)
		behavesAsDocker(t, real.Host)
	})
}

func behavesAsDocker(t *testing.T, host string) {
	ctx := t.Context()
	c, err := client.New(client.WithHost(host))
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	create := func(name, image string, host container.HostConfig, command ...string) error {
		host.NetworkMode = "none"
		_, err := c.ContainerCreate(ctx, client.ContainerCreateOptions{Name: name, Config: &container.Config{Image: image, Cmd: command}, HostConfig: &host})
		return err
	}
	refused := func(err error, kind func(error) bool, words string) {
		t.Helper()
		assert.True(t, kind(err), "%s: %v", words, err)
		assert.ErrorContains(t, err, words)
	}

	scratch := mount.Mount{Type: mount.TypeVolume, Target: "/v"}
	for words, host := range map[string]container.HostConfig{
		"Minimum memory limit":            {Resources: container.Resources{Memory: 1 << 20}},
		"Minimum memoryswap limit":        {Resources: container.Resources{Memory: 1 << 30, MemorySwap: 1 << 29}},
		"CPUs is from 0.01":               {Resources: container.Resources{NanoCPUs: 1e14}},
		"must be absolute":                {Mounts: []mount.Mount{{Type: mount.TypeVolume, Target: "v"}}},
		"Duplicate mount point":           {Mounts: []mount.Mount{scratch, scratch}},
		"bind source path does not exist": {Mounts: []mount.Mount{{Type: mount.TypeBind, Source: t.TempDir() + "/absent", Target: "/v"}}},
	} {
		refused(create("", Image, host, "sh"), errdefs.IsInvalidArgument, words)
	}
	refused(create("", "absent", container.HostConfig{}, "sh"), errdefs.IsNotFound, "No such image")

	require.NoError(t, create("bad", Image, container.HostConfig{}, "/absent"))
	require.NoError(t, create("good", Image, container.HostConfig{}, "sh", "-c", "echo hello"))
	refused(create("good", Image, container.HostConfig{}, "sh"), errdefs.IsConflict, "already in use")
	_, err = c.ContainerKill(ctx, "good", client.ContainerKillOptions{})
	refused(err, errdefs.IsConflict, "is not running")

	run := func(name string) (string, error) {
		attached, err := c.ContainerAttach(ctx, name, client.ContainerAttachOptions{Stream: true, Stdout: true})
		require.NoError(t, err)
		defer attached.Close()
		defer context.AfterFunc(ctx, attached.Close)()
		_, startErr := c.ContainerStart(ctx, name, client.ContainerStartOptions{})
		output, err := io.ReadAll(attached.Reader)
		require.NoError(t, err)
		return string(output), startErr
	}
	output, err := run("bad")
	refused(err, errdefs.IsInvalidArgument, "no such file")
	assert.Empty(t, output, "a failed start closes the streams")
	output, err = run("good")
	require.NoError(t, err)
	assert.Equal(t, "\x01\x00\x00\x00\x00\x00\x00\x06hello\n", output)

	_, err = c.ContainerRemove(ctx, "good", client.ContainerRemoveOptions{Force: true})
	require.NoError(t, err)
	_, err = c.ContainerInspect(ctx, "good", client.ContainerInspectOptions{})
	refused(err, errdefs.IsNotFound, "No such container")

	info, err := c.Info(ctx, client.InfoOptions{})
	require.NoError(t, err)
	here := (&Engine{}).facts()
	assert.Equal(t, []string{here.Name, here.KernelVersion}, []string{info.Info.Name, info.Info.KernelVersion})

	tooNew, err := client.New(client.WithHost(host), client.WithAPIVersion("1.99"))
	require.NoError(t, err)
	defer func() { _ = tooNew.Close() }()
	_, err = tooNew.Info(ctx, client.InfoOptions{})
	refused(err, errdefs.IsInvalidArgument, "is too new")
}
