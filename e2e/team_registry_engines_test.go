//go:build engines

package e2e

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestEnginesPullATeamsZstdCopy(t *testing.T) {
	for name, start := range rootEngines {
		t.Run(name, func(t *testing.T) {
			team, d := newRegistryTeam(t), start(t)
			d.Lend(team.registry.Host)
			first := team.join(team.toml, "")
			first.must("pins", "update")
			pushed, _ := first.image("--push", "--no-gateway")
			tag := strings.TrimPrefix(pushed.Ref, team.repository+":")
			copied, ref := "manifests/"+tag+"-zstd", "boxbuild:"+tag
			second := team.joinWithoutBuilder(first.lock(), "DOCKER_HOST="+d.Host)

			// The right config does not vouch for the layers.
			honest := team.swapLayer(copied)
			out := second.try("image")
			require.Contains(t, out.Stderr, pushed.Ref+"-zstd was not pulled")
			require.Error(t, exec.Command("docker", "--host", d.Host, "image", "inspect", ref).Run())

			team.ask(http.MethodPut, copied, honest)
			out = second.must("run", "--network", "none", "printenv", "WORD")
			assert.Equal(t, team.word+"\n", out.Stdout)
			assert.Contains(t, out.Stderr, "pulling "+pushed.Ref+"-zstd\n")
			second.must("verify-pins", "--require-image")

			// A copy of another image is not pulled.
			otherTOML := strings.Replace(team.toml, team.word, "other", 1)
			other := team.join(otherTOML, "")
			other.must("pins", "update")
			replacement, _ := other.image("--push", "--no-gateway")
			team.ask(http.MethodPut, copied, team.get("manifests/"+replacement.Digest))
			// The engine keeps these layers from zstd, and must still get a whole image from gzip.
			third := team.join(otherTOML, other.lock(), "DOCKER_HOST="+d.Host)
			third.must("image")
			testbox.Must(t, exec.Command("docker", "--host", d.Host, "rmi", ref))
			pulled, said := second.image()
			assert.Equal(t, pushed.ConfigDigest, pulled.ConfigDigest)
			assert.Contains(t, said, "pulling "+pushed.Ref+"\n")
			second.must("run", "true")

			// A build here has the same layers again, uncompressed.
			alone := team.join("harness = 'starter'\n", "", "DOCKER_HOST="+d.Host)
			alone.must("pins", "update")
			alone.must("run", "true")
		})
	}
}
