package gitguard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASettingWithoutItsCredential(t *testing.T) {
	t.Parallel()
	const same, gone = "same", ""
	token := "ghp_" + strings.Repeat("a", 36)
	for line, want := range map[string]string{
		"remote.o.url https://me:pw@git.example/a":           "remote.o.url https://git.example/a",
		"remote.o.url https://pw@git.example/a":              "remote.o.url https://git.example/a",
		"remote.o.url https://me@corp:p/w@git.example/a":     "remote.o.url https://git.example/a",
		"remote.o.url hg::http://me:p/w@git.example/a":       "remote.o.url hg::http://git.example/a",
		"remote.o.url https://git.example/a?access_token=pw": "remote.o.url https://git.example/a",
		"remote.o.pushurl ssh://git:pw@git.example/a":        "remote.o.pushurl ssh://git@git.example/a",
		"remote.o.url git:pw@git.example:a":                  "remote.o.url git@git.example:a",
		"branch.a.remote https://me:pw@git.example/a":        "branch.a.remote https://git.example/a",
		"url.https://pw@git.example/.insteadof g:":           "url.https://git.example/.insteadof g:",
		"http.proxy me:pw@proxy.example:3128":                "http.proxy proxy.example:3128",
		"remote.o.proxy socks5://me:pw@proxy.example":        "remote.o.proxy socks5://proxy.example",
		"filter.a.clean crypt --password pw":                 "filter.a.clean " + refusedCommand,
		"http.https://git.example/.extraheader X-Any: pw":    gone,
		"credential.helper !f() { echo pw; }; f":             gone,
		"credential.https://git.example.username pw":         gone,
		"sendemail.smtppass pw":                              gone,
		"github.oauth-token pw":                              gone,
		"alias.long " + strings.Repeat("x", maxSearched+1):   gone,
		"tool.apikey pw":                                    gone,
		"tool.login " + token:                               gone,
		"alias.up !curl -u me:pw https://git.example":       gone,
		"alias.up !API_TOKEN=pw deploy":                     gone,
		"core.sshcommand sshpass -p pw ssh":                 gone,
		"remote.o.url ssh://git@git.example:22/a":           same,
		"remote.o.url git@secret:token/a":                   same,
		"remote.o.url https://git.example:8443/@team/a":     same,
		"remote.o.fetch +refs/heads/token:refs/remotes/o/a": same,
		"credential.helper osxkeychain":                     same,
		"http.emptyauth true":                               same,
		"user.email me@git.example":                         same,
		"user.signingkey ABCD":                              same,
		"alias.secrets grep -i secret":                      same,
	} {
		key, value, _ := strings.Cut(line, " ")
		got := gone
		for _, s := range (config{{key, value}}).public() {
			got = s.key + " " + s.value
		}
		assert.Equal(t, strings.Replace(want, same, line, 1), got, line)
	}
}

func TestAFilterDoesNotRunWithoutItsPassword(t *testing.T) {
	t.Parallel()
	c := config{{"transcrypt.password", "pw"}, {"filter.crypt.clean", `"$dir"/transcrypt clean %f`}, {"filter.up.clean", "tr a A"}}
	assert.Equal(t, config{{"filter.crypt.clean", refusedCommand}, c[2]}, c.public())
}

func TestOnlyAFileWithACredentialIsReplaced(t *testing.T) {
	t.Parallel()
	const secret = "remote.o.url https://me:hunter2@git.example/a"
	top := gitDir(".git")
	replaced := strings.Replace(top, "config!", "config*!", 1)
	for name, c := range map[string]struct{ setup, want string }{
		"none":               {"git config remote.o.url git@git.example:a", top},
		"an address":         {"git config " + secret, replaced},
		"a comment":          {"put .git/config '; hunter2'", replaced},
		"a syntax error":     {"put .git/config '[a] hunter2 b'", replaced},
		"too large to read":  {"git config " + secret + "; yes '' | head -c 9M >>.git/config", replaced},
		"an include":         {"git config include.path ../a; git config -f a " + secret, top + " a*!"},
		"a tracked include":  {"git config include.path ../a; git config -f a " + secret + "; git add a", top},
		"a store":            {`put 'a b' hunter2; git config credential.helper 'store --file="a b"'`, replaced + " a b*!"},
		"among dependencies": {"repo node_modules/a; git -C node_modules/a config " + secret, top + " node_modules/a/.git/config*!"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "repo .; "+c.setup)
			g := p.begin(p.options("box"))
			assert.Equal(t, c.want, p.layout(g.Mounts))
			assert.Empty(t, p.sh("! grep -r hunter2 "+p.state.Dir()))
		})
	}
}

func TestALogIsOverwrittenThroughNoLink(t *testing.T) {
	t.Parallel()
	const commit = "a\tcommit: see https://h/a?b=c\n"
	const line = commit + "a\tpull ssh://git:pw@h/a https://pw@h/a?t=pw: Fast-forward\n"
	const masked = commit + "a\tpull ssh://gitxxx@h/a https://xx@h/a?xxxx: Fast-forward\n"
	p := newProject(t, "repo .; put ../other; ln ../other .git/logs/refs/heads/linked; put .git/logs/refs/remotes/o/a")
	logs := []string{".git/logs/HEAD", ".git/logs/refs/remotes/o/a", "../other"}
	for _, log := range logs {
		require.NoError(t, os.WriteFile(filepath.Join(p.dir, log), []byte(line), 0o644))
	}
	g := p.begin(p.options("box"))
	assert.Equal(t, masked+masked+line, p.sh("cat "+strings.Join(logs, " ")))
	assert.Contains(t, p.layout(g.Mounts), "heads/linked*!")
	assert.Len(t, g.Notes, 1)
}
