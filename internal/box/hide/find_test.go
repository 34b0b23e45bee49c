package hide

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

type workspace struct {
	t     *testing.T
	dir   string
	state state.Store
	rules Rules
}

func newWorkspace(t *testing.T, script string, patterns ...string) workspace {
	w := workspace{t: t, dir: files.RealPath(t.TempDir()), state: state.Store(t.TempDir())}
	w.rules.Patterns = map[string][]string{w.dir: patterns}
	w.sh("git init -q; " + script)
	return w
}

func (w workspace) sh(script string) {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", `put() { for f; do mkdir -p "$(dirname "$f")"; echo "of $f" >>"$f"; done; }; `+script)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, string(out))
}

// start returns what a new box on a folder of the workspace has hidden.
func (w workspace) start(folder string) string {
	w.t.Helper()
	f, err := NewFinder(w.state, listing.In(w.state), []string{w.dir + folder}, w.rules)
	require.NoError(w.t, err)
	found, err := f.Find()
	require.NoError(w.t, err)
	_, err = f.Remember(found, true)
	require.NoError(w.t, err)
	var names []string
	for _, file := range found {
		names = append(names, file.Path[len(w.dir)+1:])
	}
	return strings.Join(names, " ")
}

func TestWhatIsHidden(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, patterns, want string }{
		"untracked":                {"put .env a/b/.npmrc a.py", "", ".env a/b/.npmrc"},
		"tracked, and edited":      {"put web/.env; git add .; put web/.env", "", ""},
		"only planned":             {"put .env; git add -N .env", "", ".env"},
		"tracked by an inner one":  {"git init -q lib; put lib/.env; git -C lib add .", "", ""},
		"a copy of a template":     {"put .env.example; git add .; cp .env.example .env; cp .env .env.prod; put .env.prod", "", ".env.prod"},
		"a copy of a hidden file":  {"put keys/.env; git add .; cp keys/.env .", "keys/", ".env keys"},
		"a venv":                   {"put .env/pyvenv.cfg", "", ""},
		"shown":                    {"put .env a/.env t/x/a.key", "!/.env !t/**", "a/.env"},
		"named, though tracked":    {"put s/a s/.env s-b.key c; git add s c", "s/ c", "c s-b.key s"},
		"a link":                   {"put conf/real; ln -s conf/real .env; ln -s /etc/passwd a.env", "", "conf/real"},
		"a link to a tracked file": {"put main.py; git add .; ln -s main.py .env", "", ""},
		"git's own files":          {"put config .git/x.key", "config", "config"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, c.want, newWorkspace(t, c.setup, strings.Fields(c.patterns)...).start(""))
		})
	}
}

func TestAnEnvFileThatGitTracksIsHiddenOnlyOnceEdited(t *testing.T) {
	w := newWorkspace(t, "put .env; git add .")
	w.rules.Files = []string{w.dir + "/.env"}
	assert.Empty(t, w.start(""))
	w.sh("put .env")
	assert.Equal(t, ".env", w.start(""))
}

func TestOneBoxCannotUncoverAFileForTheNext(t *testing.T) {
	t.Parallel()
	const stage = "git update-index --add --cacheinfo 100644,$(echo other | git hash-object -w --stdin),"
	for name, c := range map[string]struct{ trick, want string }{
		"staging it":              {stage + "svc/.env", "svc/.env"},
		"a repository of its own": {"cd svc; git init -q; " + stage + ".env", "svc/.env"},
		"renaming its folder":     {"mv svc/.aws svc/x", "svc/x/credentials"},
		"a path that was named":   {"mv svc/conf svc/x", "svc/x/prod.yml"},
		"among packages":          {"mkdir svc/node_modules; mv svc/conf svc/node_modules/", "svc/node_modules/conf/prod.yml"},
		"deleting the link":       {"rm svc/a.env; mv svc/real svc/x", "svc/x/values"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, "put svc/.env svc/.aws/credentials svc/conf/prod.yml svc/real/values; ln -s real/values svc/a.env", "/svc/conf/prod.yml")
			w.start("")
			w.sh(c.trick)
			assert.Contains(t, w.start("/svc"), c.want)
			w.sh("sed -i s/of/new/ " + c.want)
			assert.Contains(t, w.start(""), c.want, "after the host has replaced it")
		})
	}
}

func TestTheUserCanUncoverAFile(t *testing.T) {
	w := newWorkspace(t, "put .env web/.env notes", "notes")
	require.Equal(t, ".env notes web/.env", w.start(""))
	w.sh("git add web")
	w.rules.Patterns[w.dir] = []string{"!/.env"}
	assert.Empty(t, w.start(""))
}

func TestAHiddenFolderIsNotMounted(t *testing.T) {
	w := newWorkspace(t, "put secrets/a/b", "secrets/")
	_, err := NewFinder(w.state, listing.In(w.state), []string{w.dir + "/secrets/a"}, w.rules)
	assert.ErrorContains(t, err, "its project hides "+w.dir+"/secrets;")
}

func TestTheRecordOfHiddenFiles(t *testing.T) {
	w := newWorkspace(t, "put moved/credentials")
	record := w.state.Dir() + "/hidden-v1.json"
	sample := `{"version":1,"files":[{"path":"DIR/moved/credentials","inode":1,"origin":"DIR/.aws/credentials","root":"DIR"}]}`
	require.NoError(t, os.WriteFile(record, []byte(strings.ReplaceAll(sample, "DIR", w.dir)), 0o600))
	assert.Equal(t, "moved/credentials", w.start(""))
	for content, want := range map[string]string{`{"version":2}`: "newer boxbuild", "{": "is damaged"} {
		require.NoError(t, os.WriteFile(record, []byte(content), 0o600))
		_, err := NewFinder(w.state, listing.In(w.state), []string{w.dir}, w.rules)
		assert.ErrorContains(t, err, want)
	}
}

func TestARunInASubfolderForgetsNoFileThatWasMovedOutOfIt(t *testing.T) {
	w := newWorkspace(t, "put svc/.aws/credentials")
	w.start("")
	w.sh("mv svc/.aws x")
	assert.Empty(t, w.start("/svc"))
	assert.Equal(t, "x/credentials", w.start(""))
}
