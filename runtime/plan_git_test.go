package runtime

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
)

// gitWith runs git under the settings that a plan gives the box's.
func gitWith(t *testing.T, n networkPlan, input string, args ...string) string {
	file := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(file, []byte(gateway.Env(n.ownEnv).Get(contract.EnvGitConfig)), 0o600))
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(input)
	cmd.Env = append([]string{"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_GLOBAL=" + file, "PATH=" + os.Getenv("PATH")}, n.env...)
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}

func planRemote(network plan.Network, remote gitguard.Remote) (networkPlan, *planner) {
	p, n := &planner{}, networkPlan{Network: network}
	p.facts.Remotes = []gitguard.Remote{remote}
	p.connectGit(&n)
	return n, p
}

func TestRemotesAreFetchedOverTheWeb(t *testing.T) {
	for written, want := range map[string]string{
		"https://git.example/a/b.git":        "https://git.example/a/b.git",
		"http://localhost:3000/a/":           "http://localhost:3000/a/",
		"git@git.example:a/b.git":            "https://git.example/a/b.git",
		"git.example:/~me/b":                 "https://git.example/~me/b",
		"ssh://git@git.example/a/b":          "https://git.example/a/b",
		"ssh://git@git.example:22/a/b":       "https://git.example/a/b",
		"ssh://git@git.example:2222/a":       "",
		"git://git.example/a":                "",
		"alias:a/b":                          "",
		"../a.b":                             "",
		"ext::sh -c true":                    "",
		"https://*.example/a":                "",
		"https://git.example/*":              "",
		"https://git.example:99999/a":        "",
		"https://git.example/%zz":            "",
		"git@git.example:a'\n[core]\npager=": "",
	} {
		n, _ := planRemote(plan.Network{Mode: plan.Allowlist}, gitguard.Remote{Written: written, URL: written})
		if want == "" {
			assert.Empty(t, n.Sources, written)
			assert.Empty(t, n.ownEnv, written)
			continue
		}
		assert.Equal(t, []gateway.Source{{Kind: gateway.SourceGit, URL: want}}, n.Sources, written)
		assert.Equal(t, want, gitWith(t, n, "", "ls-remote", "--get-url", written))
	}
}

func TestAnSSHRemoteStaysOneWhereTheBoxCanUseIt(t *testing.T) {
	const address = "git@git.example:a/b"
	for _, network := range []plan.Network{
		{Mode: plan.Open}, {Mode: plan.None}, {Mode: plan.Allowlist, SSHAgent: true},
		{Mode: plan.Allowlist, Routes: gateway.Routes{Allow: []string{"git.example:22"}}},
	} {
		n, _ := planRemote(network, gitguard.Remote{Written: address, URL: address})
		assert.Empty(t, n.Sources)
		assert.Empty(t, n.ownEnv)
	}
}

func TestASuspectRemoteIsOnlyNamed(t *testing.T) {
	const address = "git@git.example:a/b"
	n, p := planRemote(plan.Network{Mode: plan.Allowlist}, gitguard.Remote{Written: address, URL: address, Suspect: true, News: true})
	assert.Empty(t, n.Sources)
	require.Len(t, p.warnings, 1)
	assert.Contains(t, p.warnings[0].String(), "boxbuild allow --save 'GET git.example/a/b/info/refs' 'POST git.example/a/b/git-upload-pack'")
}

func TestGitLogsInWithTheSecretOfTheHost(t *testing.T) {
	n := networkPlan{env: gateway.Env{"WIDE_GIT_TOKEN=wide", "NPM_TOKEN=npm", "GH_TOKEN=gh"}}
	n.Secrets = []gateway.Secret{
		{Name: "WIDE_GIT_TOKEN", Hosts: []string{"*.corp.example"}},
		{Name: "NPM_TOKEN", Hosts: []string{"git.corp.example", "npm.corp.example", "gitlab.example:8443"}},
		{Name: "GH_TOKEN", Hosts: []string{"git.corp.example"}},
	}
	(&planner{}).connectGit(&n)
	for host, want := range map[string]string{
		"git.corp.example": "x-access-token\npassword=gh", "npm.corp.example": "x-access-token\npassword=npm",
		"www.corp.example": "x-access-token\npassword=wide", "gitlab.example:8443": "oauth2\npassword=npm",
		"gitlab.example": "", "other.example": "",
	} {
		_, login, _ := strings.Cut(gitWith(t, n, "url=https://"+host+"/a\n", "credential", "fill"), "username=")
		assert.Equal(t, want, login, host)
	}
}
