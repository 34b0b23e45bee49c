package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
)

const composeFile = ".devcontainer/boxbuild.compose.yaml"

// startCommand returns the arguments with which an editor runs boxbuild.
func startCommand(p serviceTeam) []string {
	var settings struct{ InitializeCommand []string }
	_, encoded, _ := strings.Cut(p.read(".devcontainer/devcontainer.json"), "\n")
	require.NoError(p.t, json.Unmarshal([]byte(encoded), &settings))
	return settings.InitializeCommand[1:]
}

// startBox stands in for Compose, which only the extended tests have. It gives the box no network.
func startBox(p serviceTeam, project string) (id string) {
	var file struct {
		Name     string
		Volumes  map[string]struct{ Name string }
		Services map[string]struct {
			Image, User                                     string
			Labels, Environment, Tmpfs, Entrypoint, Command []string
			Volumes                                         []struct {
				Type, Source, Target string
				ReadOnly             bool `yaml:"read_only"`
			}
		}
	}
	require.NoError(p.t, yaml.Unmarshal([]byte(strings.ReplaceAll(p.read(composeFile), "$$", "$")), &file))
	for key, volume := range file.Volumes {
		assert.Equal(p.t, file.Name+"_"+key, volume.Name, "it must not follow the name that the editor gives the project")
	}
	box := file.Services["box"]
	args := []string{"run", "--detach", "--init", "--network=none", "--user=" + box.User, "--workdir=" + contract.Workspace, "--entrypoint=" + box.Entrypoint[0]}
	labels := append(box.Labels, "com.docker.compose.service=box", "com.docker.compose.project="+project)
	for flag, values := range map[string][]string{"--label": labels, "--env": box.Environment, "--tmpfs": box.Tmpfs} {
		for _, value := range values {
			args = append(args, flag, value)
		}
	}
	// It gets none of the volumes, and so cannot keep a home folder in one.
	args = append(args, "--env", contract.EnvHome+"=")
	for _, m := range box.Volumes {
		if m.Type == "bind" {
			args = append(args, fmt.Sprintf("--mount=type=bind,source=%s,target=%s,readonly=%t", m.Source, m.Target, m.ReadOnly))
		}
	}
	id = testbox.Must(p.t, exec.Command("docker", slices.Concat(args, []string{box.Image}, box.Entrypoint[1:], box.Command)...))
	p.t.Cleanup(func() { testbox.Must(p.t, exec.Command("docker", "rm", "--force", "--volumes", id)) })
	return id
}

func TestAnEditorsStartGuardsItsBox(t *testing.T) {
	t.Parallel()
	newProject := func() serviceTeam {
		p := newServiceTeam(t, "")
		p.env = append(p.env, "BOXBUILD_IMAGE="+testbox.Image(t), "BOXBUILD_NETWORK=none")
		p.write(".devcontainer.json", "{}")
		p.must("export", "devcontainer")
		return p
	}
	p, other := newProject(), newProject()
	p.write("kept.txt", "mine")
	p.must(startCommand(p)...)
	p.write("late.env", "s3cret")
	project := fmt.Sprint("renamed-", time.Now().UnixNano())
	box := startBox(p, project)
	assert.Equal(t, "read-only", testbox.Must(t, exec.Command("docker", "exec", box, "sh", "-c",
		"sh "+contract.EditorStart+" || exit; cat late.env; rm kept.txt; touch .devcontainer/x || touch .devcontainer.json || echo read-only")))
	assert.Contains(t, p.fails(1, "allow", "example.com"), "the editor's box has no network")

	other.write(".env", "A=1\r\nCOMPOSE_PROJECT_NAME=\""+project+"\"\r\n")
	assert.Contains(t, other.fails(1, startCommand(other)...), "change or remove that variable")

	testbox.Must(t, exec.Command("docker", "kill", box))
	require.Eventually(t, func() bool {
		leases, _ := filepath.Glob(filepath.Join(strings.TrimPrefix(p.env[0], "XDG_STATE_HOME="), "boxbuild/leases-v1/editor-*"))
		return len(leases) == 0
	}, 2*time.Minute, 100*time.Millisecond, "the keeper ends with its box")
	assert.Contains(t, testbox.Run(t, exec.Command("docker", "start", box)).Stderr, "bind source path does not exist")
	p.must("undo", "--yes")
	assert.Equal(t, "mine", p.read("kept.txt"))
}
