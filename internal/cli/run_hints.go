package cli

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/dirs"
)

// explainWorkspace says where the box's view of the project would surprise.
func (o *runOptions) explainWorkspace(a *app, workspace string) {
	if o.workspace == "" && !sameFile(workspace, ".") {
		a.note("the box sees only ./workspace; pass '--workspace .' for this whole folder, or '--workspace workspace' to silence this")
	}
	file, _ := filepath.Abs(hostenv.DefaultFile)
	file, _ = filepath.EvalSymlinks(file)
	info, err := os.Stat(file)
	hidden := err == nil && info.Mode().IsRegular() && info.Size() > 0 && strings.HasPrefix(file, workspace+"/")
	passed := slices.ContainsFunc(o.box.envFiles, func(named string) bool { return sameFile(named, file) })
	if hidden && !passed && o.clone == "" && firstTime("hidden-env", workspace) {
		a.note(".env is hidden: the box finds it empty. If your application needs its values, pass '--env-file .env' (said once for this workspace)")
	}
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// firstTime records that a hint is given. If it cannot, the hint is repeated.
func firstTime(hint, workspace string) bool {
	state, err := dirs.State()
	if err != nil {
		return true
	}
	dir := filepath.Join(state, "hints-v1")
	_ = os.MkdirAll(dir, 0o700)
	return !os.IsExist(os.Mkdir(filepath.Join(dir, fmt.Sprintf("%s-%x", hint, sha256.Sum256([]byte(workspace)))), 0o700))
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
