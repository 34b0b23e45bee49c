package undo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// A scene is a workspace whose boxes are shell scripts, recorded as a run is.
type scene struct {
	t        require.TestingT
	dir      string
	state    state.Store
	scope    checkpoint.Scope
	warnings []string
	unkept   []string
}

func newScene(t *testing.T, setup string) *scene {
	s := sceneIn(t, t.TempDir(), t.TempDir())
	s.sh(setup)
	return s
}

func sceneIn(t require.TestingT, dir, stateDir string) *scene {
	dir = files.RealPath(dir)
	return &scene{t: t, dir: dir, state: state.Store(stateDir), scope: checkpoint.Scope{Folders: []string{dir}, Roots: []string{dir}}}
}

// repository has two commits, a second branch, a stash, and work of each kind that git does not have.
const repository = `git init -q -b main; mkdir src; echo '*.db' >.gitignore; c src/a; c src/b; git branch other HEAD~
	echo stashed >>src/a; git stash -q; sleep 0.02; echo staged >>src/b; git add src/b; echo edited >>src/a; echo notes >notes; echo data >app.db`

func (s *scene) sh(script string) string {
	cmd := exec.Command("sh", "-ec", `c() { echo "$1" >>"$1"; git add -A; git commit -qm "$1"; }; `+script)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s\n%s", script, out)
	return strings.TrimSpace(string(out))
}

func (s *scene) warn(message string) { s.warnings = append(s.warnings, message) }

func (s *scene) begin() string {
	entry := &history.Entry{Kind: history.KindRun, Box: "box", Folders: []history.Folder{{Path: s.dir, Owner: s.dir, Writable: true}}}
	require.NoError(s.t, history.In(s.state).Add(entry))
	var err error
	s.unkept, err = checkpoint.Begin(context.Background(), s.state, entry.ID, s.scope, s.warn)
	require.NoError(s.t, err)
	return entry.ID
}

func (s *scene) end(id string, at time.Time) *checkpoint.Summary {
	ctx := context.Background()
	summary, err := checkpoint.End(ctx, s.state, id, checkpoint.EndOptions{At: at, Unchanged: checkpoint.Unchanged(ctx, s.state, id), Warn: s.warn})
	require.NoError(s.t, err)
	require.NoError(s.t, history.In(s.state).Update(id, func(e *history.Entry) { e.End, e.Changes = time.Now(), &summary.Changes }))
	return summary
}

func (s *scene) box(script string) (string, *checkpoint.Summary) {
	id := s.begin()
	s.sh(script)
	return id, s.end(id, time.Time{})
}

func (s *scene) plan(id string, paths ...string) *Plan {
	plan, err := NewPlan(context.Background(), s.state, Options{Dir: s.dir, ID: id, Paths: paths}, s.warn)
	require.NoError(s.t, err)
	return plan
}

// apply returns what was left.
func (s *scene) apply(plan *Plan, overwrite bool) []string {
	result, err := plan.Apply(context.Background(), overwrite)
	require.NoError(s.t, err)
	return s.lines(result.Left)
}

// killedUndo leaves what a kill does, an open checkpoint, and ends that with a complete look at the folder.
func (s *scene) killedUndo(plan *Plan) *checkpoint.Summary {
	entry, release, err := plan.record(history.In(s.state))
	require.NoError(s.t, err)
	defer release()
	_, err = checkpoint.Begin(context.Background(), s.state, entry.ID, plan.checkpoint.Scope, s.warn)
	require.NoError(s.t, err)
	summary, err := checkpoint.End(context.Background(), s.state, entry.ID, checkpoint.EndOptions{At: entry.Start, Warn: s.warn})
	require.NoError(s.t, err)
	return summary
}

// undo requires that nothing is left.
func (s *scene) undo(id string, paths ...string) {
	require.Empty(s.t, s.apply(s.plan(id, paths...), false))
}

func (s *scene) lines(changes []Change) (lines []string) {
	for _, c := range changes {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(c.Action, strings.TrimPrefix(c.Path, s.dir+"/"), c.Obstacle, c.Detail)), " "))
	}
	return lines
}

// files describes all that is in the workspace.
func (s *scene) files() map[string]string { return describeFolder(s.t, s.dir) }

func describeFolder(t require.TestingT, dir string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		name, _ := filepath.Rel(dir, path)
		target, _ := os.Readlink(path)
		found[name] = fmt.Sprint(info.Mode(), " ", info.Sys().(*syscall.Stat_t).Uid, " ", target)
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			found[name] += fmt.Sprintf("%.6x", sha256.Sum256(content))
		}
		return nil
	}))
	return found
}

// git describes what a user sees of the repository.
func (s *scene) git() string {
	return s.sh(`export GIT_OPTIONAL_LOCKS=0; git fsck --no-dangling; git show-ref --head; git symbolic-ref -q HEAD || :
		git stash list; git status -s --ignored; git diff; git diff --cached; git reflog`)
}

// stored reports whether any file of the state folder has this text.
func (s *scene) stored(text string) bool {
	return exec.Command("grep", "-rqF", text, s.state.Dir()).Run() == nil
}

// asOrdinaryUser reports whether the test goes on here. Root may read and write anything, so its run is repeated as another user.
func asOrdinaryUser(t *testing.T) bool {
	if os.Geteuid() != 0 {
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}
