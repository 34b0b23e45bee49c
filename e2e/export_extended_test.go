//go:build extended

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// exportedBox prints what an export must keep, and a count of the service's starts.
const exportedBox = `id -u; grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2; touch /usr/x 2>/dev/null || echo read-only
echo "$OPENCODE_API_KEY"; opencode --version >/dev/null; touch /workspace/made ~/.cache/kept ~/.config/kept; test -s ~/.config/opencode/opencode.json; curl -fsS localhost:9000/starts | wc -l`

const exportedAnswer = "1000\n0000000000000000\n1\n2\nread-only\nthe-key\n"

func TestExtendedAnEditorStartsTheExport(t *testing.T) {
	p := newServiceTeam(t, fileService)
	p.must("pins", "update")
	p.must("export", "devcontainer")
	tools := filepath.Join(testbox.Root(t), ".tools")
	devcontainer := func(verb string, args ...string) string {
		cmd := exec.Command(tools+"/node/bin/node", append([]string{tools + "/editor/bin/devcontainer", verb, "--workspace-folder", p.dir,
			"--docker-compose-path", tools + "/compose/bin/docker-compose", "--user-data-folder", t.TempDir()}, args...)...)
		cmd.Env = append(os.Environ(), "OPENCODE_API_KEY=the-key")
		return testbox.Must(t, cmd)
	}
	defer func() {
		testbox.Must(t, exec.Command(tools+"/compose/bin/docker-compose", "-f", p.dir+"/.devcontainer/boxbuild.compose.yaml", "down", "--volumes"))
	}()
	require.Contains(t, devcontainer("up"), `"outcome":"success"`)
	assert.Equal(t, exportedAnswer+"1", devcontainer("exec", "sh", "-ec", exportedBox+"; ! touch .devcontainer/x 2>/dev/null"))
	assert.FileExists(t, filepath.Join(p.dir, "made"))
}
