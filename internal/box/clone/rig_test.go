package clone

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": "/nonexistent",
		"GIT_AUTHOR_NAME": "a", "GIT_AUTHOR_EMAIL": "a@example.invalid", "GIT_COMMITTER_NAME": "a", "GIT_COMMITTER_EMAIL": "a@example.invalid",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A rig has a repository and its clone in two folders. The box's scripts run without a box.
type rig struct {
	t         tester
	repo      *Repo
	box       string
	origin    Origin
	transfers []Transfer
	warnings  string
	seedError error
}

// A tester is a test, or one case of a property.
type tester interface {
	require.TestingT
	Helper()
	Context() context.Context
	Cleanup(func())
	TempDir() string
}

const prelude = `put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; }; commit() { git add -A; git commit -qm "$1"; }
`

// newRig commits the files a and b, runs setup, and clones.
func newRig(t *testing.T, setup string, hidden ...string) *rig {
	parallelOnLinux(t)
	return newRigIn(t, t.TempDir(), setup, hidden...)
}

func parallelOnLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for a box, which is Linux")
	}
	t.Parallel()
}

func newRigIn(t tester, dir, setup string, hidden ...string) *rig {
	r := &rig{t: t, box: t.TempDir()}
	r.sh(dir, "git init -qb main; put a a; put b b; put .gitignore ignored; commit first\n"+setup)
	var err error
	r.repo, err = Open(t.Context(), dir)
	require.NoError(t, err)
	r.origin, r.seedError = r.repo.Seed(t.Context(), SeedOptions{ID: "id", Hidden: hidden, Warn: r.warn}, r.run)
	return r
}

func (r *rig) warn(format string, args ...any) { r.warnings += fmt.Sprintf(format+"\n", args...) }

func (r *rig) sh(dir, script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", out)
	return strings.TrimRight(string(out), "\n")
}

func (r *rig) onHost(script string) string { r.t.Helper(); return r.sh(r.repo.Dir, script) }

func (r *rig) inBox(script string) string {
	r.t.Helper()
	require.NoError(r.t, r.seedError)
	return r.sh(r.box, script)
}

func (r *rig) run(ctx context.Context, script string, args []string, stdin io.Reader, stdout io.Writer) error {
	script = strings.NewReplacer("/var/tmp", filepath.Clean(r.t.TempDir()), "/usr/bin/git", "command git").Replace(script)
	var words strings.Builder
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.box, stdin, stdout, &words
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &words)
	}
	return nil
}

func (r *rig) history() History { return History{ID: "id", Origin: r.origin, Transfers: r.transfers} }

func (r *rig) record(all []Transfer) error {
	r.transfers = slices.Clone(all)
	return nil
}

func (r *rig) receiveFrom(run Runner) (*Work, error) {
	r.t.Helper()
	preview, done, err := r.repo.Preview(r.t.Context())
	require.NoError(r.t, err)
	r.t.Cleanup(done)
	return preview.Receive(r.t.Context(), r.history(), run)
}

// receive looks at the clone.
func (r *rig) receive() *Work {
	r.t.Helper()
	w, err := r.receiveFrom(r.run)
	require.NoError(r.t, err)
	return w
}

// shown returns the files that a diff of the work lists.
func (r *rig) shown(w *Work) (paths []string) {
	r.t.Helper()
	changes, _, err := w.Changes(r.t.Context())
	require.NoError(r.t, err)
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

func (r *rig) held() bool {
	r.t.Helper()
	held, err := r.receive().Held(r.t.Context())
	require.NoError(r.t, err)
	return held
}

// apply first gives the work to each of prepare.
func (r *rig) apply(branch string, prepare ...func(*Work)) (Applied, error) {
	r.t.Helper()
	quarantine, done, err := r.repo.Quarantine(r.t.Context())
	if err != nil {
		return Applied{}, err
	}
	defer done()
	w, err := quarantine.Receive(r.t.Context(), r.history(), r.run)
	if err != nil {
		return Applied{}, err
	}
	for _, step := range prepare {
		step(w)
	}
	return w.Apply(r.t.Context(), ApplyOptions{Name: "n", Branch: branch, Record: r.record, Warn: r.warn})
}

func (r *rig) sync(hidden ...string) (Synced, error) {
	r.t.Helper()
	return r.receive().Sync(r.t.Context(), SyncOptions{Name: "n", Hidden: hidden, Record: r.record}, r.run)
}

func (r *rig) mustSync(want Outcome, hidden ...string) Synced {
	r.t.Helper()
	result, err := r.sync(hidden...)
	require.NoError(r.t, err)
	require.Equal(r.t, want, result.Outcome)
	return result
}

func (r *rig) mustApply(want Outcome) Applied {
	r.t.Helper()
	result, err := r.apply("")
	require.NoError(r.t, err)
	require.Equal(r.t, want, result.Outcome)
	return result
}

// hostState is all that a user could lose.
func (r *rig) hostState() string {
	return r.onHost(`git for-each-ref refs/heads refs/stash; git ls-files -s; git --no-optional-locks status -s; find . -path ./.git -prune -o -type f -exec cksum {} + | sort`)
}
