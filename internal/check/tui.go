package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"boxbuild/runtime"
)

const (
	// prompt is what opencode shows in its empty input box.
	prompt = "Ask anything"
	// startLimit is far above the 5 s that opencode takes on an idle machine.
	startLimit = 3 * time.Minute
)

var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_][^\a\x1b]*(\a|\x1b\\))`)

// comesUp runs the image's own command on a terminal, as a bare `boxbuild run` does.
func (t *trial) comesUp(ctx context.Context) (string, error) {
	version := string(t.Box.Opencode.Version)
	if _, err := t.probe(ctx, "version", version); err != nil {
		return "", err
	}

	watching, stop := context.WithTimeout(ctx, startLimit)
	defer stop()
	screen := &screen{awaited: []string{prompt}, complete: stop}
	detail := "opencode " + version + " shows its prompt"
	if agent := promises[t.harness].agent; agent != "" {
		screen.awaited = append(screen.awaited, agent)
		detail += " with the agent " + agent
	}
	t.setenv("TERM", "xterm-256color")
	result, err := t.launch(watching, nil, runtime.Streams{Stdout: screen, TTY: true})
	switch {
	case len(screen.awaited) == 0:
		return detail, nil
	case errors.Is(watching.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("opencode did not show %q within %s", screen.awaited[0], startLimit)
	case err != nil:
		return "", err
	}
	return "", fmt.Errorf("the box's command exited with %d before opencode's prompt came up\n%s",
		result.ExitCode, strings.TrimSpace(strings.ReplaceAll(escapes.ReplaceAllString(screen.last.String(), ""), "\r", "")))
}

// screen calls complete once every awaited text has been drawn, in any case.
type screen struct {
	awaited  []string
	complete func()
	last     tail
}

func (s *screen) Write(p []byte) (int, error) {
	drawn := bytes.ToLower(escapes.ReplaceAll(slices.Concat(s.last, p), nil))
	s.awaited = slices.DeleteFunc(s.awaited, func(text string) bool {
		return bytes.Contains(drawn, []byte(strings.ToLower(text)))
	})
	if len(s.awaited) == 0 {
		s.complete()
	}
	return s.last.Write(p)
}
