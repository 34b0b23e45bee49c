package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// A laptop is a project on a machine that is no pipeline.
type laptop struct {
	t   *testing.T
	dir string
}

// newLaptop takes the names and contents of files in turn.
func newLaptop(t *testing.T, pairs ...string) laptop {
	l := laptop{t, testbox.Workspace(t)}
	for i := 0; i < len(pairs); i += 2 {
		l.write(pairs[i], pairs[i+1])
	}
	return l
}

// write leaves a file that only a mount can keep the box from changing.
func (l laptop) write(name, content string) {
	path := filepath.Join(l.dir, name)
	require.NoError(l.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(l.t, os.Chmod(filepath.Dir(path), 0o777))
	require.NoError(l.t, os.WriteFile(path, []byte(content), 0o666))
	require.NoError(l.t, os.Chmod(path, 0o666))
}

func (l laptop) read(name string) string {
	data, err := os.ReadFile(filepath.Join(l.dir, name))
	require.NoError(l.t, err)
	return string(data)
}

// in is the same laptop, in a folder below.
func (l laptop) in(folder string) laptop { return laptop{l.t, filepath.Join(l.dir, folder)} }

// git runs the host's git, and leaves what it wrote to the box's user.
func (l laptop) git(args ...string) string {
	l.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.com"}, args...)...)
	cmd.Dir, cmd.Env = l.dir, append(os.Environ(), l.gitConfig())
	out := testbox.Must(l.t, cmd)
	l.own()
	return out
}

// gitConfig is the variable for a git that trusts the box's user's repositories.
func (l laptop) gitConfig() string {
	config := filepath.Join(l.t.TempDir(), "config")
	require.NoError(l.t, os.WriteFile(config, []byte("[safe]\ndirectory = *\n"), 0o644))
	return "GIT_CONFIG_GLOBAL=" + config
}

// own changes no file that is the box's user's already, and so not its change time.
func (l laptop) own() {
	if os.Geteuid() == 0 {
		testbox.Must(l.t, exec.Command("chown", "-R", "--from=0", "1000:1000", l.dir))
	}
}

func (l laptop) command(args ...string) *exec.Cmd {
	cmd := testbox.Command(l.t, args...)
	cmd.Dir, cmd.Env = l.dir, append(cmd.Env, "BOXBUILD_TRUST=", l.gitConfig())
	return cmd
}

func (l laptop) must(args ...string) string {
	l.t.Helper()
	return testbox.Must(l.t, l.command(args...))
}

func (l laptop) pipeline(args ...string) testbox.Outcome {
	l.t.Helper()
	cmd := l.command(args...)
	cmd.Env = append(cmd.Env, "BOXBUILD_TRUST=1")
	out := testbox.Run(l.t, cmd)
	require.Zero(l.t, out.Code, out.Stderr)
	return out
}

func (l laptop) refuses(why string, args ...string) {
	l.t.Helper()
	out := testbox.Run(l.t, l.command(args...))
	assert.NotZero(l.t, out.Code, args)
	assert.Contains(l.t, out.Stdout+out.Stderr, why, args)
}

const (
	closedProject = "[run]\nnetwork = \"none\"\n"
	namesTrust    = "'boxbuild trust'"
)

func TestTrustIsNeededByEveryCommand(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	l := newLaptop(t, "boxbuild.toml", closedProject)
	// A pipeline's edit approves nothing.
	l.pipeline("pins", "update")
	for _, command := range []string{"run true", "image", "verify-pins", "pins list", "pins fetch", "pins update", "check", "sandbox create unapproved"} {
		l.refuses(namesTrust, strings.Fields(command)...)
	}
	l.must("run", "--file", "none", "true")

	assert.Contains(t, l.must("trust"), "! now: network none")
	assert.Equal(t, "none", l.must("run", "printenv", "BOXBUILD_NETWORK"))

	for _, name := range []string{"boxbuild.toml", "boxbuild.lock"} {
		l.write(name, strings.ReplaceAll(l.read(name), "\n", "\r\n"))
	}
	l.must("pins", "list")

	// boxbuild's own edit keeps an approval.
	require.NoError(t, os.Remove(filepath.Join(l.dir, "boxbuild.lock")))
	l.refuses(namesTrust, "pins", "list")
	l.must("trust")
	l.must("pins", "update")
	l.must("pins", "list")

	require.NoError(t, os.Remove(filepath.Join(l.dir, "boxbuild.toml")))
	l.refuses("was approved and is gone", "run", "true")
	assert.Contains(t, l.pipeline("pins", "list").Stderr, "was approved and is gone")
	assert.Contains(t, l.must("trust"), "! no longer: network none")
	l.must("pins", "list")
	l.refuses("boxbuild init", "trust")
}

func TestTrustAsksOnATerminal(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	l := newLaptop(t, "boxbuild.toml", closedProject)
	l.must("trust")
	l.must("pins", "update")
	l.write("boxbuild.toml", "[run] # \u202e\n\"n\\u0065twork\" = \"open\"\n")
	for _, reply := range []string{"\n", "y\n"} {
		l.refuses(namesTrust, "pins", "list")
		cmd := l.command("pins", "list")
		term := startOnTerminal(t, cmd)
		shown := term.until("Approve? [y/N] ")
		assert.Contains(t, shown, `+ [run] # \u202e`)
		assert.Contains(t, shown, "! no longer: network none\r\n  ! now: network open\r\n")
		term.press(reply)
		go func() { _, _ = term.output.WriteTo(new(strings.Builder)) }()
		assert.Equal(t, reply == "y\n", cmd.Wait() == nil)
	}
	l.must("pins", "list")
}
