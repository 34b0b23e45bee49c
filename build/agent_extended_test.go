//go:build extended

package build

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/pins"
)

func TestEachAgentBuildsAndVerifies(t *testing.T) {
	for _, row := range agent.All[1:] {
		t.Run(row.Name, func(t *testing.T) {
			b := newBench(t)
			box, err := b.Select(t.Context(), pins.Locked(), Choice{Agent: row.Name, Harness: "starter"})
			require.NoError(t, err)
			assert.Equal(t, row.NeedsNode, len(box.Drift) > 0)
			_, err = b.build(box)
			require.NoError(t, err)
			assert.Empty(t, b.drift(box))
			assert.Contains(t, b.sh(box.Ref, "HOME=$TMPDIR "+row.Command+" --version"), row.Version)
			assert.NotContains(t, b.sh(box.Ref, row.Command+" --version 2>&1"), "WARNING")

			other := pins.Box{Platform: pins.ARM64, Agent: box.Pins.Agent, Opencode: box.Pins.Opencode}
			tarball := row.Tarballs["arm64"]
			other.Opencode.Package, other.Opencode.Size, other.Opencode.SHA256 = tarball.Package, tarball.Size, tarball.SHA256
			require.NoError(t, b.Fetch(t.Context(), &Box{Pins: other}))

			if row.Restriction != "" {
				assert.NotContains(t, b.notes, row.Restriction)
				file := Archive{Format: "oci", Path: filepath.Join(t.TempDir(), "box.tar"), Compression: "uncompressed"}
				_, err = b.Image(t.Context(), ImageOptions{Archives: []Archive{file}}, box)
				require.NoError(t, err)
				assert.Contains(t, strings.Join(b.notes, "\n"), "reserves all rights")
			}
		})
	}
}
