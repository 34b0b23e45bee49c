package hostenv

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/provider"
)

// bareHost leaves a test with an empty home, an empty current folder, and no
// settings but PATH.
func bareHost(t *testing.T) (home string) {
	for _, variable := range os.Environ() {
		if key, _, _ := strings.Cut(variable, "="); key != "PATH" && key != "TMPDIR" {
			t.Setenv(key, "")
			require.NoError(t, os.Unsetenv(key))
		}
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("TZ", "")
	t.Chdir(t.TempDir())
	return home
}

func write(t *testing.T, path, content string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func collect(t *testing.T, opts Options) Settings {
	s, err := Collect(t.Context(), opts)
	require.NoError(t, err)
	return s
}

func TestOrderOfSources(t *testing.T) {
	home := bareHost(t)
	write(t, home+"/.gitconfig", "[user]\nname = Config\nemail = config@example.com\n")
	write(t, ".env", "TERM=file\nOPENCODE_API_KEY=file\nGIT_USER_NAME=File\nGIT_USER_EMAIL=\nDB_PASSWORD=pa$sword\nBOXBUILD_NETWORK=open\n")
	t.Setenv("TERM", "host")
	t.Setenv("OPENCODE_API_KEY", "host")
	t.Setenv("GIT_USER_NAME", "")
	t.Setenv("ASKED", "yes")
	t.Setenv("UNASKED", "no")

	s := collect(t, Options{Assignments: []string{"TERM=flag", "ASKED", "MISSING", "EMPTY=", "SUM=a=b"}})
	assert.Equal(t, map[string]string{
		"TERM": "flag", "OPENCODE_API_KEY": "host", "GIT_USER_NAME": "File", "GIT_USER_EMAIL": "config@example.com",
		"ASKED": "yes", "EMPTY": "", "SUM": "a=b",
	}, s.Env)
	assert.Empty(t, s.Warnings)
}

func TestANamedFilePassesEveryKey(t *testing.T) {
	bareHost(t)
	write(t, ".env", "GIT_USER_NAME=unread\n")
	t.Setenv("OPENCODE_API_KEY", "host")
	t.Setenv("REGION", "eu")
	files := []string{write(t, "a.env", "OPENCODE_API_KEY=file\nDB=db.$REGION\nX=1\n"), write(t, "b.env", "X=2\n")}

	s := collect(t, Options{Files: files})
	assert.Equal(t, map[string]string{"OPENCODE_API_KEY": "host", "DB": "db.eu", "X": "2"}, s.Env)
	assert.Equal(t, []string{"a.env", "b.env"}, s.Hidden)

	_, err := Collect(t.Context(), Options{Files: []string{"missing.env"}})
	assert.ErrorContains(t, err, "missing.env")
	_, err = Collect(t.Context(), Options{Files: []string{write(t, "big.env", strings.Repeat("#\n", maxFile))}})
	assert.ErrorContains(t, err, "1 MiB")
}

func TestTheDefaultFileCannotReadTheHost(t *testing.T) {
	bareHost(t)
	t.Setenv("CLOUD_SECRET", "s3cret")
	t.Setenv("OPENCODE_API_KEY", "s3cret")
	write(t, ".env", "GIT_USER_NAME=a${CLOUD_SECRET}\nOPENCODE_API_KEY\nGIT_USER_EMAIL=b${OPENCODE_API_KEY}\n")

	s := collect(t, Options{})
	assert.Equal(t, "a", s.Env[contract.EnvGitName])
	assert.Equal(t, "b", s.Env[contract.EnvGitEmail])
	require.Len(t, s.Warnings, 2)
	assert.Contains(t, s.Warnings[0], ".env, line 1")
}

func TestADefaultFileThatIsNoFileIsIgnored(t *testing.T) {
	bareHost(t)
	require.NoError(t, os.Mkdir(".env", 0o755))
	assert.Empty(t, collect(t, Options{}).Env)
	require.NoError(t, os.Remove(".env"))
	require.NoError(t, syscall.Mkfifo(".env", 0o644))
	assert.Empty(t, collect(t, Options{}).Env)
}

func TestTheExampleFileChangesNothing(t *testing.T) {
	example, err := os.ReadFile("../../../.env.example")
	require.NoError(t, err)
	bareHost(t)
	write(t, ".env", string(example))
	assert.Empty(t, collect(t, Options{}).Env)
	for _, key := range passed {
		assert.Contains(t, string(example), key)
	}
}

func TestGitIsNotTakenFromTheWorkspace(t *testing.T) {
	home := bareHost(t)
	write(t, home+"/.gitconfig", "[user]\nname = \"A \\\"B\\\" \\\\ 李\"\n")
	workspace := t.TempDir()
	write(t, workspace+"/.venv/bin/git", "#!/bin/sh\nprintf 'user.name\\nfrom the venv\\0'\n")
	t.Setenv("PATH", workspace+"/.venv/bin:"+os.Getenv("PATH"))

	assert.Equal(t, `A "B" \ 李`, collect(t, Options{Workspace: workspace}).Env[contract.EnvGitName])
	assert.Equal(t, "from the venv", collect(t, Options{Workspace: t.TempDir()}).Env[contract.EnvGitName], "elsewhere it is the user's own git")
}

func TestOnlyCertificatesLeaveABundle(t *testing.T) {
	bareHost(t)
	block := func(kind, body string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(body)}))
	}
	one, two := block("CERTIFICATE", "one"), block("CERTIFICATE", "two")
	t.Setenv("SSL_CERT_FILE", write(t, "a.pem", one+block("PRIVATE KEY", "key")))
	t.Setenv("NODE_EXTRA_CA_CERTS", write(t, "b.pem", "\ufeff"+strings.ReplaceAll(two+one, "\n", "\r\n")))
	t.Setenv("CURL_CA_BUNDLE", "gone.pem")

	s := collect(t, Options{})
	// The machine's own npm configuration may add more.
	bundle := string(s.Certificates)
	assert.True(t, strings.HasPrefix(bundle, one+two))
	assert.Equal(t, 1, strings.Count(bundle, one))
	assert.Zero(t, strings.Count(bundle, "PRIVATE KEY"))
	require.Len(t, s.Warnings, 1)
	assert.Contains(t, s.Warnings[0], "gone.pem")
}

func TestAKeyThatWasSpoiledByPastingIsPointedOut(t *testing.T) {
	bareHost(t)
	for _, key := range []string{"sk\u2013s3cret", "sk-s3\u00a0cret", "sk-\u200bs3cret"} {
		write(t, ".env", "OPENCODE_API_KEY="+key+"\n")
		s := collect(t, Options{})
		assert.Equal(t, key, s.Env[provider.Default.KeyVariable])
		require.Len(t, s.Warnings, 1)
		assert.NotContains(t, s.Warnings[0], "cret")
	}
}

func TestAnEndlessGitIdentityIsLeftOut(t *testing.T) {
	write(t, bareHost(t)+"/.gitconfig", "[user]\nname = "+strings.Repeat("x", 4*maxIdentity)+"\n")
	s := collect(t, Options{})
	assert.Empty(t, s.Env)
	require.Len(t, s.Warnings, 1)
	assert.Contains(t, s.Warnings[0], "over 64 KiB")
}

func TestForeignLinesInTheDefaultFileDoNotMatter(t *testing.T) {
	bareHost(t)
	const foreign = `set -a
source ../common.env
[app]
; a note
if [ "$TERM" = dumb ]; then unset NO_COLOR; fi
PEM="one
GIT_USER_EMAIL=inside@a.value
three"
BROKEN="never closed
WHO=Zoë
`
	write(t, ".env", foreign+"OPENCODE_API_KEY=\"abc\"\nGIT_USER_NAME=$WHO\nset +a\n")
	assert.Equal(t, map[string]string{provider.Default.KeyVariable: "abc", contract.EnvGitName: "Zoë"}, collect(t, Options{}).Env)
	_, err := Collect(t.Context(), Options{Files: []string{".env"}})
	assert.ErrorContains(t, err, ".env, line 1 is not KEY=VALUE", "a file that is passed whole must be understood whole")

	for _, line := range []string{"set %s=s3cret", `$env:%s = "s3cret"`, "%s s3cret", `%s="s3cret`} {
		write(t, ".env", foreign+fmt.Sprintf(line, provider.Default.KeyVariable))
		_, err := Collect(t.Context(), Options{})
		require.ErrorContains(t, err, ".env, line 11", line)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestTheDefaultFileIsHiddenForAProvidersKey(t *testing.T) {
	t.Chdir(t.TempDir())
	for content, want := range map[string][]string{
		"VITE_URL=https://example.com\nOPENAI_API_KEY=\n": nil,
		"OPENAI_API_KEY=key\n":                            {DefaultFile},
		"OPENAI_API_KEY='key\n":                           {DefaultFile},
	} {
		require.NoError(t, os.WriteFile(DefaultFile, []byte(content), 0o600))
		s, err := Collect(t.Context(), Options{})
		require.NoError(t, err)
		assert.Equal(t, want, s.Hidden, content)
	}
}
