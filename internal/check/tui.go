package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/provider"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// startLimit is far above the 5 s that the agent takes on an idle machine.
const startLimit = 3 * time.Minute

var escapes = text.Regexp(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_][^\a\x1b]*(\a|\x1b\\))`)

// comesUp runs the image's own command on a terminal, as a bare `boxbuild run` does.
func (t *trial) comesUp(ctx context.Context) (string, error) {
	if t.agent.Custom() {
		if _, err := t.probe(ctx, "command", t.agent.Command); err != nil {
			return "", err
		}
		return "", skip(t.agent.Name + " is in PATH; boxbuild does not know what its prompt looks like")
	}
	version := string(t.Box.Opencode.Version)
	if _, err := t.probe(ctx, "version", t.agent.Command, version); err != nil {
		return "", err
	}

	watching, stop := context.WithTimeout(ctx, startLimit)
	defer stop()
	screen := &screen{awaited: []string{t.agent.Prompt}, complete: stop}
	detail := t.agent.Name + " " + version + " shows its prompt"
	if name := expectations[t.harness].agent; name != "" && t.agent.Config != "" {
		screen.awaited = append(screen.awaited, name)
		detail += " with the agent " + name
	}
	if t.agent.Provider != "" {
		// With no key it would offer a login, and this one must reach no provider.
		usual, err := provider.Find(t.agent.Provider)
		if err != nil {
			return "", err
		}
		t.setenv(usual.KeyVariable, "not-a-key")
		t.Spec.Network = runtime.Network{Mode: runtime.NetworkNone}
	}
	t.setenv("TERM", "xterm-256color")
	result, err := t.launch(watching, nil, runtime.Streams{Stdout: screen, TTY: true})
	switch {
	case len(screen.awaited) == 0:
		return detail, nil
	case errors.Is(watching.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%s did not show %q within %s", t.agent.Name, screen.awaited[0], startLimit)
	case err != nil:
		return "", err
	}
	return "", fmt.Errorf("the box's command exited with %d before %s's prompt came up\n%s",
		result.ExitCode, t.agent.Name, strings.TrimSpace(strings.ReplaceAll(escapes().ReplaceAllString(screen.last.String(), ""), "\r", "")))
}

// screen calls complete once every awaited text has been drawn, in upper or lower case.
type screen struct {
	awaited  []string
	complete func()
	last     tail
}

func (s *screen) Write(p []byte) (int, error) {
	// Some agents move the cursor instead of printing a space.
	plain := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), " ", "") }
	drawn := plain(escapes().ReplaceAllString(s.last.Last(outputLimit)+string(p), ""))
	s.awaited = slices.DeleteFunc(s.awaited, func(text string) bool { return strings.Contains(drawn, plain(text)) })
	if len(s.awaited) == 0 {
		s.complete()
	}
	return s.last.Write(p)
}
