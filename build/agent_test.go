package build

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/verify"
	"boxbuild/pins"
)

func TestAKnownAgentIsLockedInTheBinary(t *testing.T) {
	t.Parallel()
	c, ctx := New(Options{Offline: true}), t.Context()
	steps := func(box *Box) map[string]string {
		definition, err := solve.Marshal(ctx, box.recipe.State, false)
		require.NoError(t, err)
		names := map[string]string{}
		for id, metadata := range definition.Metadata {
			names[id.String()] = metadata.Description["llb.customname"]
		}
		return names
	}
	for _, platform := range pins.Platforms() {
		stock, err := c.Select(ctx, pins.Locked(), Choice{Platform: platform})
		require.NoError(t, err)
		stockSteps := steps(stock)
		for _, row := range agent.All {
			if row.NeedsNode {
				continue
			}
			box, err := c.Select(ctx, pins.Locked(), Choice{Platform: platform, Agent: row.Name})
			require.NoError(t, err)
			assert.Empty(t, box.Drift)
			assert.Equal(t, row.Name == agent.Default.Name, box.Ref == stock.Ref)
			assert.Equal(t, row.Config == "", box.Pins.Harness.Kind == pins.HarnessNone)
			config := box.recipe.Config.Config
			assert.Equal(t, []string{row.Command}, config.Cmd)
			labelled, err := agent.FromLabels(config.Labels)
			require.NoError(t, err)
			assert.Equal(t, row.Name, labelled.Name)
			for id, name := range steps(box) {
				if _, shared := stockSteps[id]; !shared {
					assert.Regexp(t, "^$|^image: |harness|"+row.Command, name, "a change of agent redoes no other step")
				}
			}
			differences, err := verify.Graphs(ctx, []pins.Box{box.Pins})
			require.NoError(t, err)
			assert.Empty(t, differences)
			var sbom strings.Builder
			require.NoError(t, box.WriteSBOM(&sbom))
			assert.Contains(t, sbom.String(), box.Pins.Opencode.SHA256)

			// In a declaration it gives the same image, and going back gives the stock one.
			d := pins.Declared()
			d.Agent.Name = row.Name
			resolved, err := c.Resolve(ctx, d, ResolveOptions{From: pins.Locked()})
			require.NoError(t, err)
			for choice, want := range map[string]string{"": box.Ref, agent.Default.Name: stock.Ref} {
				got, err := c.Select(ctx, resolved.Lock, Choice{Platform: platform, Agent: choice})
				require.NoError(t, err)
				assert.Equal(t, want, got.Ref)
			}
		}
	}
	_, err := c.Select(ctx, pins.Locked(), Choice{Platform: pins.AMD64, Agent: "nobody"})
	assert.ErrorIs(t, err, ErrInvalid)
	assert.ErrorContains(t, err, strings.Join(agent.Names(), ", "))

	d := pins.Declared()
	d.Agent.Name = "gemini"
	assert.True(t, slices.ContainsFunc(d.Canonical().Conda, func(spec string) bool { return strings.HasPrefix(spec, "nodejs=") }))
	d.Conda = []string{"nodejs >=22"}
	assert.Equal(t, d.Conda, d.Canonical().Conda)
}
