package cli

import (
	"io"
	"sync"
	"time"

	"boxbuild/internal/files"
)

// explainWorkspace says where the box's view of the project would surprise.
func (o *runOptions) explainWorkspace(a *app, workspace string) {
	if o.workspace == "" && files.Below(files.RealPath("."), workspace) {
		a.note("the box sees only ./workspace; pass '--workspace .' for this whole folder, or '--workspace workspace' to silence this")
	}
}

// stdinPatience is how long a pipe may be silent before the wait is explained.
const stdinPatience = 3 * time.Second

// watchedInput calls idle when a read has waited for stdinPatience.
type watchedInput struct {
	io.Reader
	idle func()
}

func (w watchedInput) Read(p []byte) (int, error) {
	defer time.AfterFunc(stdinPatience, w.idle).Stop()
	return w.Reader.Read(p)
}

// explainedStdin is for an agent's task, which shows nothing until its input ends.
func (a *app) explainedStdin(command string) io.Reader {
	return watchedInput{a.stdin, sync.OnceFunc(func() {
		a.note(command + " is waiting for the end of its standard input, which is open and silent; if nothing is to be piped in, add </dev/null")
	})}
}
