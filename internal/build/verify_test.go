package build

import (
	"github.com/stretchr/testify/require"

	"boxbuild/internal/dirs"
	"boxbuild/internal/verify"
)

// drift is what verify-pins finds in a plan's image, with the plan as the reference.
func (b *bench) drift(plan *Plan) []verify.Difference {
	t, ctx := b.t, b.t.Context()
	fetcher, err := b.Fetcher()
	require.NoError(t, err)
	cache, err := dirs.Cache()
	require.NoError(t, err)
	v := &verify.Verifier{Fetcher: fetcher, CacheDir: cache}
	image, err := v.FromEngine(ctx, b.options.Engine.Engine, plan.Ref, "")
	require.NoError(t, err)
	archive, err := plan.harness.Archive(ctx, fetcher)
	require.NoError(t, err)
	result, err := v.Check(ctx, image, plan.Box, archive)
	require.NoError(t, err)
	return result.Differences
}
