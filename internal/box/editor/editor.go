// Package editor guards a box that an editor starts.
//
// Before each start or attach, the editor runs boxbuild on the host. That plans the box anew, as a run
// would, writes the Compose file for this one start, and leaves a keeper behind. The keeper waits for
// the containers with that start's label, guards the box, and ends with it. It gets the plan and
// the credentials through a pipe, so none of that is stored.
//
// Nothing tells an attach from a rebuild, which replaces a box that runs. So there is a new
// start each time, and a keeper for which no box comes leaves by itself.
package editor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

const (
	labelProject  = "boxbuild.editor"
	labelStart    = "boxbuild.editor.start"
	labelSettings = "boxbuild.editor.settings"
	labelAllow    = "boxbuild.editor.allow"

	composeProject = "com.docker.compose.project"
	composeService = "com.docker.compose.service"
)

// A start is one time that an editor may start a box. Its ID also names its keeper's lease, its git guard and its box in the history.
type start struct {
	State state.Store
	// Project is the name of the Compose project.
	Project, ID string
	// File is the real path of the Compose file.
	File string
}

func (s start) projectDir() string { return s.State.Path(state.Editors, s.Project) }

func (s start) dir() string { return filepath.Join(s.projectDir(), s.ID) }

// ticket is mounted in the box, and exists until the box has ended. The engine's error shows its name to whoever starts the box again.
func (s start) ticket() string {
	return filepath.Join(s.dir(), "open-the-folder-in-the-editor-to-start-this-box")
}

// notes has the warnings of the keeper, whom nobody hears, for the next start to show.
func (s start) notes() string { return filepath.Join(s.dir(), "notes") }

func (s start) note(message string) {
	// On a full disk the note is lost, and the box must still be guarded.
	if f, err := os.OpenFile(s.notes(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = fmt.Fprintln(f, message)
		_ = f.Close()
	}
}

func (s start) endGuard(e *container.Engine) {
	e.EndGuard("", s.ID, func() ([]gitguard.Change, error) {
		changes, err := gitguard.End(s.State, s.ID)
		// Each start writes that, and it is read-only in the box.
		return slices.DeleteFunc(changes, func(c gitguard.Change) bool { return c.Path == s.File }), err
	})
}

// containers lists those, running or not, that have all the labels.
func containers(ctx context.Context, e *container.Engine, labels ...string) ([]api.Summary, error) {
	list, err := e.Client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", labels...)})
	return list.Items, fault.Engine("list the editor's containers", err)
}

func isRunning(c api.Summary) bool { return c.State == api.StateRunning || c.State == api.StatePaused }

func nameOf(c api.Summary) string {
	if len(c.Names) == 0 {
		return c.ID
	}
	return strings.TrimPrefix(c.Names[0], "/")
}

// stop gives each container the time that a server may need.
func stop(ctx context.Context, e *container.Engine, all []api.Summary) {
	var stopping sync.WaitGroup
	for _, c := range all {
		stopping.Go(func() {
			// Whoever removes the container next reports an engine that fails.
			_, _ = e.Client.ContainerStop(ctx, c.ID, client.ContainerStopOptions{Timeout: new(int(helper.ServiceGrace / time.Second))})
		})
	}
	stopping.Wait()
}
