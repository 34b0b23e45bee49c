package check

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/runtime"
)

//go:embed probes/*.sh
var probes embed.FS

const (
	// exitSkip is the code of `skip` in probes/prelude.sh.
	exitSkip = 77
	// outputLimit is how much of a box's latest output is kept.
	outputLimit = 4 << 10
)

// tail keeps the end of a box's output.
type tail struct{ text.Tail }

func (t *tail) String() string { return strings.TrimSpace(t.Last(outputLimit)) }

// setenv changes the environment of this trial's boxes alone.
func (t *trial) setenv(key, value string) {
	env := map[string]string{}
	maps.Copy(env, t.Spec.Env)
	env[key] = value
	t.Spec.Env = env
}

func (t *trial) launch(ctx context.Context, command []string, streams runtime.Streams) (runtime.Result, error) {
	for key, value := range t.agent.OfflineEnv {
		t.setenv(key, value)
	}
	return t.Runner.Run(ctx, runtime.RunOptions{Spec: t.Spec, Workspace: t.workspace, Command: command, Streams: streams})
}

// probe runs probes/NAME.sh in a new box, or the agent's own of that name,
// and returns what it printed.
func (t *trial) probe(ctx context.Context, name string, args ...string) (string, error) {
	var script []byte
	for _, file := range []string{"prelude", name} {
		part, err := probes.ReadFile("probes/" + file + ".sh")
		if own := t.agent.Probes[file]; own != "" {
			part = []byte(own)
		} else if err != nil {
			return "", err
		}
		script = append(script, part...)
	}
	var output tail
	command := append([]string{"bash", "-c", string(script), name}, args...)
	result, err := t.launch(ctx, command, runtime.Streams{Stdout: &output, Stderr: &output})
	switch {
	case err != nil:
		return "", err
	case result.ExitCode == 0:
		return output.String(), nil
	case result.ExitCode == exitSkip:
		return "", skip(output.String())
	case result.OOMKilled:
		return "", fmt.Errorf("the box ran out of memory; give the engine more\n%s", &output)
	case output.String() == "":
		return "", fmt.Errorf("the box exited with %d and printed nothing", result.ExitCode)
	}
	return "", errors.New(output.String())
}
