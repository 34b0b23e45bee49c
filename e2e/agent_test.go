package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

func TestAgentWritesRunsAndRemembers(t *testing.T) {
	t.Parallel()
	p := newDevProject(t)
	const key, program = "key-from-the-host", "print(6 * 7, 'from python')\n"
	model := mockmodel.Start(t, mockmodel.Options{Key: key, Script: []mockmodel.Step{
		mockmodel.Write("/workspace/answer.py", program),
		mockmodel.Bash("python answer.py | tee /tmp/answer answer.txt"),
		mockmodel.Say("The task is finished."),
	}})
	opencode := func(args ...string) string {
		cmd := p.command(append(append(model.Flags(), "opencode"), args...)...)
		cmd.Env = append(cmd.Env, "OPENCODE_API_KEY="+key)
		return testbox.Must(t, cmd)
	}

	assert.Contains(t, opencode("run", "compute the answer"), "The task is finished.")
	for file, want := range map[string]string{"answer.py": program, "answer.txt": "42 from python\n"} {
		got, err := os.ReadFile(filepath.Join(p.dir, file))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	assert.True(t, model.Heard("tool", "42 from python"), "the command's output reaches the model")
	assert.True(t, model.Heard("system", "You are a Python developer"), "the starter's agent is in use")
	assert.True(t, model.Heard("system", "Working in the box"), "the starter's AGENTS.md is in use")

	opencode("run", "--continue", "once more")
	requests := model.Requests()
	history := requests[len(requests)-1].Text("user")
	assert.Contains(t, history, "compute the answer")
	assert.Contains(t, history, "once more")
}
