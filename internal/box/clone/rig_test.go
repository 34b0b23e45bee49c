package clone

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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
	t         *testing.T
	repo      *Repo
	box       string
	origin    Origin
	offers    []string
	warnings  string
	seedError error
}

const prelude = `put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; }; commit() { git add -A; git commit -qm "$1"; }
`

// newRig commits the files a and b, runs setup, and clones.
func newRig(t *testing.T, setup string, hidden ...string) *rig {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for a box, which is Linux")
	}
	t.Parallel()
	r, dir := &rig{t: t, box: t.TempDir()}, t.TempDir()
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

func (r *rig) receive() *Work {
	r.t.Helper()
	w, err := r.repo.Receive(r.t.Context(), r.origin, r.run)
	require.NoError(r.t, err)
	return w
}

func (r *rig) apply(branch string) (Applied, error) {
	r.t.Helper()
	return r.receive().Apply(r.t.Context(), ApplyOptions{Name: "n", Branch: branch, Earlier: r.offers, Warn: r.warn, Offer: func(tip string) error {
		r.offers = append(r.offers, tip)
		return nil
	}})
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
	return r.onHost(`git for-each-ref refs/heads refs/stash; git ls-files -s; git status -s; find . -path ./.git -prune -o -type f -exec cksum {} + | sort`)
}
