package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"boxbuild/internal/agent"
	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// agentName is for help and messages.
var agentName = agent.Default.Name

// app is what the commands of one invocation share.
type app struct {
	args                  []string
	stdin, stdout, stderr *os.File

	// answers reads stdin, and may be a line ahead.
	answers *bufio.Reader

	// started is set once the command line has been accepted.
	started bool
	// printedJSON is set once stdout has its JSON document.
	printedJSON bool

	// boxes is nil until a command asks for it.
	boxes *runtime.Engine

	engineOnce   sync.Once
	engineClient *engine.Client
	engineErr    error
}

// engine connects on first use, since several commands work without an engine.
func (a *app) engine(ctx context.Context) (*engine.Client, error) {
	a.engineOnce.Do(func() { a.engineClient, a.engineErr = engine.Connect(ctx) })
	return a.engineClient, a.engineErr
}

func (a *app) close() {
	if a.boxes != nil {
		_ = a.boxes.Close()
	}
	if a.engineClient != nil {
		_ = a.engineClient.Close()
	}
}

// note tells the user something on stderr, which keeps stdout for results.
func (a *app) note(message string) {
	_, _ = fmt.Fprintln(a.stderr, "boxbuild:", text.CleanLines(message))
}

// notef names the settings among its arguments, and in errors among them, by their flags.
func (a *app) notef(format string, args ...any) { a.note(asFlag.Sprintf(format, args...)) }

// printLine prints what became of something that has a name.
func (a *app) printLine(name, message string) error {
	_, err := fmt.Fprintln(a.stdout, text.Clean(name+": "+message))
	return err
}

func (a *app) printJSON(v any) error {
	a.printedJSON = true
	out := json.NewEncoder(a.stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

func (a *app) images(ctx context.Context) (*images.Store, error) {
	client, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	return &images.Store{Engine: client}, nil
}
