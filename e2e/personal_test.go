package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
	"boxbuild/runtime"
)

// A person has a home folder and a personal file.
type person struct {
	*sandboxUser
	home string
}

func newPerson(t *testing.T, config string) person {
	p := person{newSandboxUser(t), t.TempDir()}
	p.env = append(p.env, "HOME="+p.home, "XDG_CONFIG_HOME=", "BOXBUILD_PERSONAL=")
	p.configure(config)
	t.Cleanup(func() {
		ctx := context.Background()
		engine, err := runtime.Connect(ctx, runtime.Options{StateDir: filepath.Join(p.state, "boxbuild")})
		require.NoError(t, err)
		defer func() { _ = engine.Close() }()
		_, err = engine.Sandboxes().Destroy(ctx, "w", runtime.DestroyOptions{})
		assert.NoError(t, err)
		assert.NoError(t, engine.RemoveLogins(ctx))
	})
	return p
}

func (p person) configure(config string) { p.write(".config/boxbuild/config.toml", config) }

func (p person) write(name, content string) {
	path := filepath.Join(p.home, name)
	require.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(p.t, os.WriteFile(path, []byte(content), 0o700))
}

func (p person) boxbuild(dir string, args ...string) *exec.Cmd {
	if args[0] == "run" {
		args = slices.Insert(args, 1, "--image", p.image)
	}
	cmd := testbox.Command(p.t, args...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, p.env...)
	return cmd
}

func (p person) in(dir, script string) string {
	p.t.Helper()
	return testbox.Must(p.t, p.boxbuild(dir, "run", "bash", "-ec", script))
}

func (p person) writeSkill(folder, name string) {
	p.write(folder+"/"+name+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: The personal skill %[1]s.\n---\nDo it well.\n", name))
}

func toldModel(model *mockmodel.Server, text string) bool {
	return slices.ContainsFunc(model.Requests(), func(r mockmodel.Request) bool { return strings.Contains(r.Body, text) })
}

func TestSharedFilesComeAndGoWithTheHosts(t *testing.T) {
	t.Parallel()
	for name, files := range map[string]map[string]string{"stock": nil, "project": {"boxbuild.toml": ""}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, dir := newPerson(t, `share = ["~/.bashrc", "~/.claude", "~/.toolrc", "~/.local/state/mine", "~/.missing"]`), filledWorkspace(t, files)
			p.write(".bashrc", "alias hello='echo aliased'\n")
			p.write(".claude/skills/a/run.sh", "echo script\n")
			p.write(".claude/skills/a/.env", "A=b\n")
			p.write(".claude/.credentials.json", "{}")
			p.write(".claude/history.jsonl", "{}")
			p.write(".toolrc", "tool\n")
			p.write(".local/state/mine", "the host's\n")
			off := p.boxbuild(dir, "run", "sh", "-ec", `test ! -e ~/.bashrc; echo "the box's" >~/.local/state/mine`)
			off.Env = append(off.Env, "BOXBUILD_PERSONAL=0")
			testbox.Must(t, off)

			const look = `bash -ic hello 2>/dev/null; ~/.claude/skills/a/run.sh; cd ~/.claude; find . -type f; cat ~/.local/state/mine; echo changed | tee -a ~/.bashrc ~/.local/state/mine >/dev/null`
			const seen = "aliased\nscript\n./skills/a/run.sh\nthe host's\n"
			out := testbox.Run(t, p.boxbuild(dir, "run", "bash", "-ec", look))
			assert.Equal(t, seen, out.Stdout, out.Stderr)
			assert.Contains(t, out.Stderr, "~/.missing (not found)")
			assert.Contains(t, out.Stderr, "~/.claude/skills/a/.env (secret)")
			if name == "stock" {
				assert.Contains(t, out.Stderr, "~/.toolrc (this box's home is read-only")
				assert.Equal(t, seen+"read-only", p.in(dir, look+"; touch ~/x 2>/dev/null || echo read-only"))
			} else {
				assert.Equal(t, seen+"tool", p.in(dir, look+"; cat ~/.toolrc"))
			}
			host, _ := os.ReadFile(filepath.Join(p.home, ".bashrc"))
			assert.NotContains(t, string(host), "changed")

			require.NoError(t, os.Remove(filepath.Join(p.home, ".config/boxbuild/config.toml")))
			assert.Equal(t, "the box's", p.in(dir, "test ! -e ~/.bashrc; test ! -e ~/.claude; test ! -e /var/lib/box/shared.json; cat ~/.local/state/mine"))

			const newer = `{"version":2}`
			p.in(dir, "echo '"+newer+"' >/var/lib/box/shared.json")
			assert.Equal(t, newer, p.in(dir, "cat /var/lib/box/shared.json"))
		})
	}
}

func TestSharedFilesStayOutOfTheHostsFolders(t *testing.T) {
	t.Parallel()
	notes := testbox.Workspace(t)
	p := newPerson(t, fmt.Sprintf("share = ['~/notes/a', '~/.linked/a', '~/.tool/a']\n[run]\nmounts = ['%s:/home/box/notes']\nprivate = ['~/.tool']", notes))
	dir := filledWorkspace(t, map[string]string{"boxbuild.toml": ""})
	p.in(dir, "ln -s /workspace ~/.linked")
	for _, folder := range []string{"notes", ".linked", ".tool"} {
		p.write(folder+"/a", "shared")
	}
	assert.Equal(t, "shared", p.in(dir, "cat ~/.tool/a"))
	assert.NoFileExists(t, filepath.Join(notes, "a"))
	assert.NoFileExists(t, filepath.Join(dir, "a"))

	stock := testbox.Workspace(t)
	p.write(".bashrc", "shell\n")
	p.write(".claude/notes.md", "agent\n")
	p.configure("share = ['~/.bashrc', '~/.claude']\nrun.private = ['~/.claude']")
	for range 2 {
		assert.Equal(t, "shell\nagent\nnotes.md", p.in(stock, "cat ~/.bashrc ~/.claude/notes.md; ls ~/.claude/"))
	}
	p.configure("run.private = ['~/.claude']")
	assert.Empty(t, p.in(stock, "ls ~/.claude/; touch ~/.claude/a; rm -rf ~/.claude; ls ~/.claude/"))
}

func TestAFolderCanBeMountedWhereSharedFilesWouldGo(t *testing.T) {
	t.Parallel()
	for name, files := range map[string]map[string]string{".claude": nil, ".opencode": {"boxbuild.toml": ""}} {
		mounted := filledWorkspace(t, map[string]string{".gitignore": "mine\n", ".env": "A=hidden\n"})
		p := newPerson(t, fmt.Sprintf("share = ['~/.bashrc']\nrun.mounts = ['%s:/home/box/%s']", mounted, name))
		p.write(".bashrc", "shell\n")
		// The file is replaced under the box, whose cover must come back.
		script := fmt.Sprintf(`cd ~/%s; cat .gitignore; touch written; echo ready >&2; read -r _; while grep -qs hidden .env; do sleep 0.05; done`, name)
		cmd, stdout, stderr := p.boxbuild(filledWorkspace(t, files), "run", "timeout", "60", "sh", "-ec", script), &strings.Builder{}, &sandboxWatcher{}
		cmd.Stdout, cmd.Stderr = stdout, stderr
		input, err := cmd.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		p.await("the command", func() bool { return strings.Contains(stderr.String(), "ready") })
		require.NoError(t, os.WriteFile(filepath.Join(mounted, "new"), []byte("A=hidden again\n"), 0o644))
		require.NoError(t, os.Rename(filepath.Join(mounted, "new"), filepath.Join(mounted, ".env")))
		_, _ = fmt.Fprintln(input)
		require.NoError(t, cmd.Wait(), stderr.String())
		assert.Equal(t, "mine\n", stdout.String())
		assert.FileExists(t, filepath.Join(mounted, "written"))
	}
}

func TestTheStockBoxForgetsNothingThatWasSharedWithTheProjects(t *testing.T) {
	t.Parallel()
	p, dir := newPerson(t, ""), filledWorkspace(t, map[string]string{"boxbuild.toml": ""})
	p.in(dir, "echo own >~/.bashrc")
	p.configure("share = ['~/.bashrc']")
	p.write(".bashrc", "shared\n")
	assert.Equal(t, "shared", p.in(dir, "cat ~/.bashrc"))
	assert.Equal(t, "shared", testbox.Must(t, p.boxbuild(dir, "run", "--file", "none", "sh", "-c", "cat ~/.bashrc")))
	p.configure("")
	assert.Equal(t, "own", p.in(dir, "cat ~/.bashrc*"))
}

func TestOpencodeHasThePersonalFilesBesideTheHarness(t *testing.T) {
	t.Parallel()
	p := newPerson(t, `share = ["~/.config/opencode", "~/.claude/skills"]`)
	p.write(".config/opencode/AGENTS.md", "Answer in limericks.\n")
	p.write(".config/opencode/opencode.json", `{"default_agent": "plan"}`)
	p.writeSkill(".config/opencode/skills", "own-skill")
	p.writeSkill(".config/opencode/skills", "python-project")
	p.writeSkill(".claude/skills", "borrowed-skill")
	rules, err := os.ReadFile(filepath.Join(testbox.Root(t), "internal/kind/harness/starter/config/AGENTS.md"))
	require.NoError(t, err)
	heading, _, _ := strings.Cut(string(rules), "\n")
	for _, files := range []map[string]string{nil, {"boxbuild.toml": ""}} {
		model, env := chosen(t, "anthropic")
		cmd := p.boxbuild(filledWorkspace(t, files), "run", "opencode", "run", "hello")
		cmd.Env = append(cmd.Env, env...)
		out := testbox.Run(t, cmd)
		require.Zero(t, out.Code, out.Stdout+out.Stderr)
		for _, text := range []string{"Answer in limericks.", "personal skill own-skill", "personal skill borrowed-skill", heading, "python-project", "This box in particular"} {
			assert.True(t, toldModel(model, text), "the model is told %q", text)
		}
		assert.False(t, toldModel(model, "personal skill python-project"))
		assert.Contains(t, out.Stderr, "the harness has one of that name")
		assert.Contains(t, out.Stderr, "it would override the harness")
	}
	p.write(".config/opencode/commands/rhyme.md", "Find a rhyme for orange.\n")
	assert.Contains(t, p.in(testbox.Workspace(t), "opencode debug config"), "rhyme for orange")
}

func TestASandboxGetsThePersonalFileAtEachStart(t *testing.T) {
	t.Parallel()
	server := egressName(egressServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, strings.TrimSuffix(r.Header.Get("Token"), "-of-the-person"))
	}).Listener)
	secret := fmt.Sprintf("[secrets.SHOP_TOKEN]\nhosts = [%q]\ncommand = ['cat', 'token']\n", server)
	p, repo := newPerson(t, secret), testbox.Workspace(t)
	p.env = append(p.env, "SHOP_TOKEN=broader-of-the-person")
	p.write("token", "first-of-the-person\n")
	ask := `curl -sS -H "Token: $SHOP_TOKEN" http://` + server + "; echo; ls ~/.claude/commands 2>/dev/null || true"
	assert.Equal(t, "first", p.in(repo, ask))
	box := p.up("w", "--repo", "r="+repo)
	assert.Equal(t, "first", p.sh("w", ask))
	restart := func() {
		p.must("stop", "w")
		p.must("start", "w")
	}

	p.configure("share = ['~/.claude/commands']\n" + secret)
	p.write(".claude/commands/a.md", "a")
	p.write("token", "second-of-the-person\n")
	restart()
	assert.Equal(t, "second\na.md", p.sh("w", ask))
	require.NoError(t, os.Rename(filepath.Join(p.home, ".claude/commands/a.md"), filepath.Join(p.home, ".claude/commands/b.md")))
	restart()
	assert.Equal(t, "second\nb.md", p.sh("w", ask))
	assert.NotContains(t, string(p.containerOf(box).Raw), "-of-the-person")
	p.assertNotStored("-of-the-person")

	p.must("stop", "w")
	folder := filepath.Join(p.home, ".config/boxbuild")
	require.NoError(t, os.RemoveAll(folder))
	require.NoError(t, os.Symlink(filepath.Join(repo, "boxbuild"), folder))
	assert.Contains(t, p.refused(2, "start", "w"), "could write your personal file")
	assert.Contains(t, testbox.Run(t, p.boxbuild(repo, "run", "true")).Stderr, "could write your personal file")
}

func TestACommandGivesAProvidersKeyAndRunsOnlyIfNeeded(t *testing.T) {
	t.Parallel()
	provider := whichKey(t)
	p, dir := newPerson(t, fmt.Sprintf("[secrets.OPENCODE_API_KEY]\nhosts = ['mine.example']\ncommand = ['cat', 'key']\n[run]\nprovider-url = %q", provider)), testbox.Workspace(t)
	testbox.Must(t, p.boxbuild(dir, "run", "--network", "none", "true"))
	assert.Contains(t, testbox.Run(t, p.boxbuild(dir, "run", "true")).Stderr, "config.toml:3: cat gave no value")
	p.write("key", firstKey)
	assert.Equal(t, "first", p.in(dir, askWhichKey))

	other := filledWorkspace(t, map[string]string{"boxbuild.toml": "[secrets.OPENCODE_API_KEY]\nhosts = ['theirs.example']"})
	assert.Contains(t, testbox.Run(t, p.boxbuild(other, "run", "true")).Stderr, "to theirs.example too")
}

func TestOneLoginServesEveryBox(t *testing.T) {
	t.Parallel()
	p, first, second := newPerson(t, ""), testbox.Workspace(t), filledWorkspace(t, map[string]string{"boxbuild.toml": ""})
	const file = "~/.local/share/opencode/auth.json"
	logIn := func(token string) string {
		return fmt.Sprintf(`echo '{"openai": {"type": "oauth", "access": "a", "refresh": %q, "expires": 1}}' >%s`, token, file)
	}
	const show = `jq -r '.[] | .refresh // .type' ` + file + " 2>/dev/null || echo none"
	p.in(second, logIn("own"))
	assert.Equal(t, "none", p.in(first, show), "it is off by default")

	p.configure("shared-logins = true")
	p.in(first, logIn("one")+"; touch ~/.local/share/opencode/history")
	assert.Equal(t, "one", p.in(second, show+"; test ! -e ~/.local/share/opencode/history"))
	assert.Contains(t, p.in(second, "opencode auth list"), "OpenAI")
	assert.Equal(t, 126, testbox.Run(t, p.boxbuild(first, "run", "/etc/passwd")).Code)

	// A token that one box refreshes reaches another that is running.
	p.up("w")
	assert.Equal(t, "one", p.sh("w", show))
	p.in(first, logIn("two"))
	p.await("the new token", func() bool { return p.sh("w", show) == "two" })
	p.sh("w", logIn("three"))
	p.must("stop", "w")
	assert.Equal(t, "three", p.in(first, show))

	// opencode would take its settings and plugins from the server that such a login names.
	p.in(first, `cd /mnt/boxbuild/logins; jq '.logins.elsewhere = {type: "wellknown", key: "K", token: "t"}' logins.json >new; mv new logins.json`)
	assert.Equal(t, "three", p.in(second, show))

	assert.Contains(t, testbox.Run(t, p.boxbuild(first, "reset", "logins", "--yes")).Stderr, "still has the shared login")
	p.configure("")
	assert.Contains(t, p.refused(2, "start", "w"), "made with shared-logins")
	p.must("destroy", "w")
	assert.Equal(t, "own", p.in(second, show+"; test ! -e /mnt/boxbuild/logins/logins.json"))

	p.configure("shared-logins = true")
	assert.Equal(t, "three", p.in(first, show), "it outlasts a sandbox")
	assert.Contains(t, testbox.Must(t, p.boxbuild(first, "reset", "logins", "--yes")), "boxbuild-logins-v1-")
	assert.Equal(t, "none", p.in(first, show))
}
