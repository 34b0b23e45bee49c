package gitguard

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Here the changes are made on the host, past all mounts. What the mounts block
// is tested in a real box.
func TestReport(t *testing.T) {
	t.Parallel()
	const evil = `printf '[core]\nfsmonitor = evil\n' >>`
	for name, c := range map[string]struct{ setup, change, want string }{
		"daily work":          {"repo .", "put a.py; git add .; git commit -qm a; git switch -qc b; git gc -q", ""},
		"a new repository":    {"", "repo .; git remote add origin https://git.example/a; git config branch.main.remote origin; git config user.name a", ""},
		"a deleted file":      {"put .envrc", "rm .envrc", ""},
		"a file written anew": {"put .envrc", "rm .envrc; put .envrc", ""},
		"a package's mise":    {"", "put node_modules/a/mise.toml", "new node_modules/a/mise.toml"},
		"a package's files":   {"", "put node_modules/a/.vscode/tasks.json", ""},
		"a rebase":            {"repo .", "put .git/rebase-merge/git-rebase-todo 'pick 1234567 x'", ""},

		"a hook":                   {"", "repo .; put .git/hooks/pre-commit", "new .git/hooks/pre-commit"},
		"a hook's helper":          {"repo .", "put .git/hooks/pre-commit.d/a", "new .git/hooks/pre-commit.d/a"},
		"a hook made executable":   {"repo .; put .git/hooks/pre-push", "chmod +x .git/hooks/pre-push", "changed .git/hooks/pre-push"},
		"a hook's script":          {"repo .; put s; ln -s ../../s .git/hooks/pre-push", "put s", "changed .git/hooks/pre-push"},
		"hooks through a link":     {"", "repo .; put h/pre-push; rm -r .git/hooks; ln -s ../h .git/hooks", "new .git/hooks/pre-push"},
		"hooks linked to the host": {"mkdir ../h", "repo .; rm -r .git/hooks; ln -s ../../h .git/hooks", "new .git/hooks"},
		"hooks in the work tree":   {"repo .; git config core.hooksPath .", "put pre-commit; put a.py", "new pre-commit"},
		"a setting":                {"repo .", evil + ".git/config", "changed .git/config"},
		"a setting nobody knows":   {"", "repo .; git config future.key x", "new .git/config"},
		"a setting on one line": {"", `repo .; put .git/config '[user] name = a
[core]pager=evil'`, "new .git/config"},
		"a setting before a NUL":    {"", `repo .; printf '[core "\0"]\nx' >>.git/config`, "new .git/config"},
		"a remote that is a helper": {"", "repo .; git remote add origin 'ext::sh -c evil'", "new .git/config"},
		"a remote that has moved":   {"repo .; git remote add o https://git.example/a", "sed s/example/invalid/ .git/config >c; cat c >.git/config", "changed .git/config"},
		"an included file":          {"repo .; git config include.path ../team", evil + "team", "new team"},
		"a linked configuration":    {"put ../other '[user]'", "repo .; ln -sf ../../other .git/config", "new .git/config"},
		"a worktree's settings":     {"repo .", evil + ".git/config.worktree", "new .git/config.worktree"},
		"a commondir":               {"", "repo .; " + evil + "config; put .git/commondir ..", "new .git/commondir, new config"},
		"a gitfile":                 {"git init -q --bare old.git", "put a/.git 'gitdir: ../old.git'", "new a/.git"},
		"a .git link":               {"git init -q --bare old.git", "mkdir a; ln -s ../old.git a/.git", "new a/.git"},
		"a bare repository":         {"", "git init -q --bare docs; " + evil + "docs/config", "new docs/config"},
		"the top made bare":         {"repo .", "mkdir objects refs; mv .git/HEAD .; " + evil + "config", "new config"},
		"a submodule to come":       {"repo .", "git init -q --bare .git/modules/a/b; put .git/modules/a/b/hooks/post-checkout", "new .git/modules/a/b/hooks/post-checkout"},
		"among dependencies":        {"", "repo node_modules/a; " + evil + "node_modules/a/.git/config", "new node_modules/a/.git/config"},
		"among objects":             {"repo .", "repo .git/objects/ab/c; " + evil + ".git/objects/ab/c/.git/config", "new .git/objects/ab/c/.git/config"},
		"a rebase that runs":        {"repo .", "put .git/rebase-merge/git-rebase-todo 'exec evil'", "new .git/rebase-merge/git-rebase-todo"},
		"a pipe":                    {"", "repo .; rm .git/config; mkfifo .git/config .envrc", "new .envrc, new .git/config"},
		"an endless file":           {"", "ln -s /dev/zero .envrc", "new .envrc"},
		"a loop":                    {"", "ln -s .envrc .envrc; ln -s .git .git", "new .envrc, new .git"},
		"an include of itself":      {"", `repo .; printf '[include]\npath = config\npath = config\n' >>.git/config`, "new .git/config"},
		".envrc":                    {"put .envrc", "put .envrc; put a/b/.envrc", "changed .envrc, new a/b/.envrc"},
		"editor tasks":              {"", "put .vscode/tasks.json; put .vscode/extensions.json; put My.code-workspace", "new .vscode/tasks.json, new My.code-workspace"},
		"agents' settings": {"", "put .claude/settings.json; put .claude/settings.local.json; put .codex/config.toml; put .gemini/settings.json; put .mcp.json",
			"new .claude/settings.json, new .claude/settings.local.json, new .codex/config.toml, new .gemini/settings.json, new .mcp.json"},
		"a linked editor folder": {"", "put a/tasks.json; ln -s a .vscode", "new .vscode/tasks.json"},
		"a hook manager":         {"", "put .pre-commit-config.yaml; put .husky/pre-push", "new .husky/pre-push, new .pre-commit-config.yaml"},
		"an agent's plugin":      {"", "put .opencode/plugin/a.ts", "new .opencode/plugin/a.ts"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, c.setup)
			g := p.begin(p.options("box"))
			p.sh(c.change)
			assert.Equal(t, c.want, strings.Join(p.end(g), ", "))
		})
	}
}

func TestReportNamesKeysButShowsNoSecretAndNoEscape(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; git remote add origin https://me:secret@git.example/a")
	g := p.begin(p.options("box"))
	record, err := os.ReadFile(g.store.file("box"))
	require.NoError(t, err)
	assert.NotContains(t, string(record), "secret")
	p.sh("repo 'a\x1b[2J'; cd a*; git config core.pager secret; git config url.https://me:secret@git.example.insteadOf x")
	changes, err := g.End()
	require.NoError(t, err)
	report := Report(changes)
	assert.Contains(t, report, `a\x1b[2J/.git/config (git configuration: core.pager, url.*.insteadof)`)
	assert.NotContains(t, report, "secret")
	assert.Empty(t, Report(nil))
}

func TestALimitCannotBeHiddenBehind(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	g := p.begin(p.options("box"))
	p.sh(fmt.Sprintf("repo .; cd .git/hooks; seq -f %%g.sample %d | xargs touch; put pre-commit", maxTree+1))
	assert.Contains(t, p.end(g), "unchecked .git/hooks/")

	g = p.begin(p.options("box"))
	long := strings.Repeat("a", 200)
	p.sh("mkdir deep; for i in $(seq 21); do mkdir up; mv deep up/" + long + "; mv up deep; done")
	assert.Regexp(t, "new deep/a+/", strings.Join(p.end(g), " "))
}

func TestNamesAreFoldedAsOnMacOS(t *testing.T) {
	for name, want := range map[string]string{".GIT": ".git", ".g\u200cit": ".git", ".EnvRC": ".envrc", ".v\u017fcode": ".vscode"} {
		mark, ok := Mark(name)
		assert.True(t, ok, name)
		assert.Equal(t, want, mark)
	}
}
