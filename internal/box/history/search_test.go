package history

import (
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

func keep(t *testing.T, s Store, image string, c Contents) {
	t.Helper()
	require.NoError(t, s.KeepContents(t.Context(), image, func() (Contents, error) { return c, nil }))
}

func search(t *testing.T, s Store, e Entry, packages ...string) ([]Package, string) {
	t.Helper()
	search, err := s.Search(packages)
	require.NoError(t, err)
	return search.In(&e)
}

func TestAPackageIsFoundAsPeopleWriteIt(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	for _, c := range []struct {
		held    Package
		yes, no string
	}{
		{
			Package{Kind: "apt", Name: "git", Version: "1:2.47.3-0+deb13u1"},
			"git apt:git GIT git@1:2.47.3-0+deb13u1 git@2.47.3-0+deb13u1 git@1:2.47.3 git@2.47.3 git@2.47 apt:git=2.47.3",
			"gi git-man npm:git git@2.4 git@2:2.47.3 git@2.47.3-0 git@2.47.3-1 git@1",
		},
		{
			Package{Kind: "apt", Name: "liblzma5", Version: "5.6.1-1+b1", Source: "xz-utils", SourceVersion: "5.6.1-1"},
			"liblzma5@5.6.1-1+b1 liblzma5@5.6.1 liblzma5@5.6.1-1 xz-utils xz-utils@5.6.1-1", "xz xz-utils@5.6.0",
		},
		{Package{Kind: "apt", Name: "g++", Version: "1.3~dfsg-2"}, "g++ g++@1.3 g++@1.3~dfsg", "g"},
		{Package{Kind: "apt", Name: "a", Version: "1.3~rc1+ds-2"}, "a@1.3~rc1", "a@1.3"},
		{
			Package{Kind: "python", Name: "Typing_Extensions", Version: "4.15"},
			"typing-extensions python:typing.extensions TYPING__extensions==4.15 typing-extensions@4.15.0 typing-extensions==4.*",
			"typingextensions conda:typing-extensions typing-extensions@4.1 typing-extensions@4.15.1",
		},
		{Package{Kind: "python", Name: "a", Version: "2.0rc1"}, "a@2.0-RC1", "a@2.0"},
		{Package{Kind: "conda", Name: "ruamel.yaml", Version: "0.18.6"}, "ruamel-yaml conda:ruamel.yaml=0.18", "ruamel"},
		{
			Package{Kind: "npm", Name: "@scope/name", Version: "1.2.3"},
			"@scope/name @scope/name@1.2.3 npm:@scope/name@v1.2.3 @scope/name@1 @scope/name@1.x", "name scope/name @scope/name@1.2.30 agent:@scope/name",
		},
		{Package{Kind: "npm", Name: "a.b", Version: "1.0.0-beta.1"}, "a.b@1.0.0-beta.1", "a-b a.b@1.0.0"},
		{Package{Kind: "npm", Name: "unversioned"}, "unversioned@1.2.3", "other"},
		{
			Package{Kind: KindAgent, Name: "claude", Version: "2.1.3"},
			"claude@2.1.3 agent:claude opencode:claude npm:@anthropic-ai/claude-code@2.1.3 @anthropic-ai/claude-code-linux-x64", "opencode codex claude@2.1.30 python:claude",
		},
		{Package{Kind: KindAgent, Name: "codex", Version: "0.1.0"}, "@openai/codex@0.1.0 @openai/codex@0.1.0-linux-x64", "@openai/codex@0.1.1-linux-x64"},
		{Package{Kind: KindAgent, Name: "opencode2", Version: "2.2.5"}, "opencode@2 opencode2 @opencode/cli", "opencode@1 opencode-ai"},
		{
			Service{"db", "postgres:17.2-alpine@" + digest}.asPackage(),
			"postgres db service:db postgres@17 postgres@17.2 service:postgres:17.2-alpine docker.io/library/postgres postgres@" + digest + " service:postgres:17@" + digest,
			"apt:postgres postgres@16 service:postgres:latest other/postgres",
		},
		{Service{"q", "localhost:5000/team/queue"}.asPackage(), "queue service:queue@latest service:localhost:5000/team/queue", "queue@1"},
	} {
		for list, want := range map[string]bool{c.yes: true, c.no: false} {
			for asked := range strings.FieldsSeq(list) {
				q, err := parseQuery(asked)
				require.NoError(t, err)
				assert.Equal(t, want, q.matches(c.held), "%s in %v", asked, c.held)
			}
		}
	}
}

func TestAQueryThatCannotMatchIsRefused(t *testing.T) {
	for _, asked := range []string{
		"", "@", "@scope", "@scope/*", "npm:", "chalk@", "chalk@^5", "chalk@latest", "chalk*", "requests>=2", "requests~=2.0", "requests[socks]",
		"pip:requests", "postgres:17", "conda:conda-forge::zlib", "a\x1b[2J",
	} {
		_, err := parseQuery(asked)
		assert.ErrorIs(t, err, fault.ErrInvalid, asked)
	}
}

func TestWhatASearchCannotKnowIsSaid(t *testing.T) {
	s, jq := In(state.Store(t.TempDir())), Package{Kind: "apt", Name: "jq", Version: "1.7-1"}
	keep(t, s, "whole", Contents{Packages: []Package{jq}})
	keep(t, s, "partial", Contents{Packages: []Package{jq}, Unknown: "a gap"})
	require.NoError(t, os.WriteFile(s.contentsFile("torn"), nil, 0o600))
	require.NoError(t, os.WriteFile(s.contentsFile("newer"), []byte(`{"version":2}`), 0o600))
	for image, want := range map[string]string{"whole": "^$", "partial": "a gap", "absent": "not recorded", "": "not recorded", "torn": "damaged", "newer": "newer boxbuild"} {
		found, unknown := search(t, s, Entry{ImageDigest: image}, "other", "jq")
		assert.Regexp(t, want, unknown, image)
		assert.Equal(t, image == "whole" || image == "partial", len(found) == 1, image)
	}
	served := Entry{ImageDigest: "whole", Services: []Service{{"db", "postgres:17-alpine"}, {"q", "nats"}}}
	for asked, want := range map[string]string{
		"xz-utils": "only by name", "service:redis@17.2": "^$", "agent:claude": "^$",
		"service:postgres:17.2": "exact version", "service:postgres:17.2-alpine": "exact version", "service:nats@2.10": "exact version",
		"service:postgres:16.4": "^$", "service:postgres:170": "^$", "service:nats:alpine": "^$",
	} {
		_, unknown := search(t, s, served, asked)
		assert.Regexp(t, want, unknown, asked)
	}
	_, unknown := search(t, s, Entry{Kind: KindUndo}, "jq")
	assert.Empty(t, unknown, "an undo has no box")
}

func TestContentsAreFoundOnceAndAgainAfterAFailure(t *testing.T) {
	s, failure := In(state.Store(t.TempDir())), errors.New("no engine")
	require.ErrorIs(t, s.KeepContents(t.Context(), "image", func() (Contents, error) { return Contents{}, failure }), failure)
	var calls atomic.Int32
	var boxes sync.WaitGroup
	for range 8 {
		boxes.Go(func() {
			assert.NoError(t, s.KeepContents(t.Context(), "image", func() (Contents, error) {
				calls.Add(1)
				return Contents{}, nil
			}))
		})
	}
	boxes.Wait()
	assert.EqualValues(t, 1, calls.Load())
	assert.Len(t, files.NewestFirst(s.imagesDir()), 1)
}

func TestContentsLastAsLongAsAnEntryHasTheirImage(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	for _, image := range []string{"running", "expired", "starting"} {
		keep(t, s, image, Contents{})
		require.NoError(t, os.Chtimes(s.contentsFile(image), time.Time{}, time.Now().Add(-2*MaxAge)))
	}
	age(t, s, add(t, s, Entry{ImageDigest: "running", Box: "sandbox"}), 2*MaxAge)
	age(t, s, add(t, s, Entry{ImageDigest: "expired", End: time.Now()}), 2*MaxAge)
	keep(t, s, "starting", Contents{})
	newer := add(t, s, Entry{})
	require.NoError(t, os.WriteFile(s.File(newer), []byte(`{"version":2}`), 0o600))
	s.Trim()
	assert.FileExists(t, s.contentsFile("expired"), "the newer entry may have it")

	require.NoError(t, s.Remove(newer))
	s.Trim()
	assert.NoFileExists(t, s.contentsFile("expired"))
	assert.FileExists(t, s.contentsFile("running"))
	assert.FileExists(t, s.contentsFile("starting"))
}

func TestContentsOfFormat1StillOpen(t *testing.T) {
	const image = "sha256:0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c4b5a69788796a5b4c3d2e1f0"
	s := In(state.Store(t.TempDir()))
	sample, err := os.ReadFile("testdata/image-format-1.json")
	require.NoError(t, err)
	require.NoError(t, state.WriteFile(s.contentsFile(image), sample))
	found, unknown := search(t, s, Entry{ImageDigest: image}, "xz-utils", "flask")
	assert.Equal(t, []Package{
		{Kind: "apt", Name: "liblzma5", Version: "5.8.1-1+b1", Source: "xz-utils", SourceVersion: "5.8.1-1"},
		{Kind: "python", Name: "flask", Version: "3.1.2", Path: "/usr/share/boxbuild/stacks/web.txt", Listed: true},
	}, found)
	assert.NotEmpty(t, unknown)
}
