package verify

import (
	"slices"
	"strings"
	"testing"

	bk "github.com/moby/buildkit/client/llb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/llb"
	"boxbuild/pins"
)

func TestTheLockedGraphsAreSound(t *testing.T) {
	for _, platform := range pins.Platforms() {
		box, err := pins.Lookup(pins.DefaultBox, platform)
		require.NoError(t, err)
		onBase := box
		onBase.Base, onBase.Busybox = "example.invalid/base:1@sha256:"+strings.Repeat("a", 64), pins.Deb{}
		for _, box := range []pins.Box{box, onBase} {
			differences, err := Graphs(t.Context(), []pins.Box{box})
			require.NoError(t, err)
			assert.Empty(t, differences)
		}
	}
}

func TestPlantedGraphFaults(t *testing.T) {
	box, err := pins.Lookup(pins.DefaultBox, pins.AMD64)
	require.NoError(t, err)
	planted := bk.WithCustomName("planted")
	step := func(options ...bk.RunOption) func(*llb.Image, *pins.Box) {
		return func(image *llb.Image, _ *pins.Box) {
			image.State = image.State.Run(append([]bk.RunOption{bk.Shlex("x"), planted, bk.Network(bk.NetModeNone)}, options...)...).Root()
		}
	}
	for found, tc := range map[string]struct {
		plant func(*llb.Image, *pins.Box)
		pin   string
	}{
		"a network":                      {step(bk.Network(bk.NetModeSandbox)), "box planted"},
		"full privileges":                {step(bk.Security(bk.SecurityModeInsecure)), "box planted"},
		"a cache mount":                  {step(bk.AddMount("/c", bk.Scratch(), bk.AsPersistentCacheDir("c", bk.CacheMountShared))), "box planted"},
		"a secret mount":                 {step(bk.AddSecret("/s")), "box planted"},
		"https://example.invalid/x":      {step(bk.AddMount("/x", bk.HTTP("https://example.invalid/x", planted))), "box planted"},
		"docker-image://example.invalid": {step(bk.AddMount("/x", bk.Image("example.invalid/x", planted))), "box planted"},
		"local://context":                {step(bk.AddMount("/x", bk.Local("context", planted))), "box planted"},
		nothing: {func(_ *llb.Image, lock *pins.Box) {
			lock.Debs = slices.Concat(lock.Debs, []pins.Deb{{Name: "forgotten", SHA256: strings.Repeat("f", 64)}})
		}, "apt forgotten"},
		box.Opencode.SHA256: {func(_ *llb.Image, lock *pins.Box) { lock.Opencode.SHA256 = strings.Repeat("f", 64) }, "opencode OPENCODE_VERSION"},
	} {
		image, err := llb.Build(box, llb.Options{})
		require.NoError(t, err)
		lock := box
		tc.plant(image, &lock)
		differences, err := checkGraph(t.Context(), lock, image)
		require.NoError(t, err)
		require.Contains(t, named(differences), tc.pin, found)
		assert.Contains(t, differences[len(differences)-1].Found, found)
	}
}
