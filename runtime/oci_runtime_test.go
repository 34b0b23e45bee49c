package runtime

import (
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox/fakeengine"
)

func TestARuntimeThatCannotWorkIsRefused(t *testing.T) {
	for _, c := range []struct {
		podman     bool
		name, want string
	}{
		{false, "kata", "no runtime kata, only runc, runsc;"},
		{false, "/usr/bin/runsc", "not a runtime's name"},
		{false, "runsc", "a service cannot share the box's localhost"},
		{true, "runsc", `set runtime = "runsc" under [engine]`},
	} {
		e, fake, _ := connectFake(t, fakeengine.Options{Podman: c.podman, Info: func(info *system.Info) {
			info.DefaultRuntime, info.Runtimes = "runc", map[string]system.RuntimeWithStatus{"runsc": {}, "runc": {}}
		}})
		opts := fakeRun(t)
		opts.Spec.Runtime, opts.Spec.Services = c.name, map[string]Service{"db": {Preset: "postgres"}}
		_, err := e.Run(t.Context(), opts)
		require.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, c.want)
		assert.Empty(t, fake.Created())
	}
}
