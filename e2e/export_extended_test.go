//go:build extended

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// exportedBox prints what an export must keep, and a count of the service's starts.
const exportedBox = `id -u; grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2; touch /usr/x 2>/dev/null || echo read-only
echo "$OPENCODE_API_KEY"; opencode --version >/dev/null; touch /workspace/made ~/.cache/kept ~/.config/kept; test -s ~/.config/opencode/opencode.json; curl -fsS localhost:9000/starts | wc -l`

const exportedAnswer = "1000\n0000000000000000\n1\n2\nread-only\nthe-key\n"

func TestExtendedAKubeletRunsTheExport(t *testing.T) {
	registry, cluster := daemons.StartRegistry(t), daemons.StartCluster(t)
	cluster.AddNode(t, registry)
	p := newServiceTeam(t, "image.registry = '"+registry.Host+"/team/box'\n"+fileService)
	p.env = append(p.env, "DOCKER_CONFIG="+registry.DockerConfig)
	p.must("pins", "update")
	p.must("image", "--push")
	manifests := filepath.Join(t.TempDir(), "box.yaml")
	p.must("export", "kubernetes", "--name", "shop", "--pull-secret", "login", "--cpu-shares", "512", "-o", manifests)

	kubectl := func(args ...string) string { return testbox.Must(t, cluster.Kubectl(args...)) }
	defer func() { t.Log(kubectl("describe", "pods")) }()
	kubectl("create", "secret", "docker-registry", "login", "--from-file", ".dockerconfigjson="+registry.DockerConfig+"/config.json")
	kubectl("create", "secret", "generic", "shop-keys", "--from-literal", "OPENCODE_API_KEY=the-key")
	for _, starts := range []string{"1", "2"} {
		kubectl("apply", "-f", manifests)
		kubectl("wait", "--for", "condition=Ready", "--timeout", "4m", "pod/shop")
		assert.Equal(t, exportedAnswer+starts, kubectl("exec", "shop", "-c", "box", "--", "/usr/local/libexec/boxbuild/entrypoint", "sh", "-ec", exportedBox))
		copyIn := cluster.Kubectl("exec", "-i", "shop", "-c", "box", "--", "tar", "-x", "--no-overwrite-dir")
		copyIn.Stdin = strings.NewReader(testbox.Run(t, exec.Command("tar", "-cC", p.dir, "boxbuild.toml")).Stdout)
		testbox.Must(t, copyIn)
		kubectl("delete", "pod", "shop")
	}
}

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
