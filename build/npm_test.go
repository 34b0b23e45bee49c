package build

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	machine "boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// teamRegistry serves the scope @team to those who have its token.
type teamRegistry struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	versions map[string]map[string]any
	tarballs map[string][]byte
	// more has the other members of a package's document, such as its dates.
	more     map[string]map[string]any
	metadata int
}

const teamToken = "s3cret;#token"

func newTeamRegistry(t *testing.T) *teamRegistry {
	r := &teamRegistry{t: t, versions: map[string]map[string]any{}, tarballs: map[string][]byte{}, more: map[string]map[string]any{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch name := req.URL.Path[1:]; {
		case req.Header.Get("Authorization") != "Bearer "+teamToken:
			w.WriteHeader(http.StatusUnauthorized)
		case r.tarballs[name] != nil:
			_, _ = w.Write(r.tarballs[name])
		case r.versions[name] != nil:
			r.metadata++
			doc := map[string]any{"name": name, "versions": r.versions[name]}
			maps.Copy(doc, r.more[name])
			_ = json.NewEncoder(w).Encode(doc)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// publish takes a package.json, and then each other file's name and content.
func (r *teamRegistry) publish(manifest string, files ...string) {
	var fields map[string]any
	require.NoError(r.t, json.Unmarshal([]byte(manifest), &fields))
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for files = append(files, "package.json", manifest); len(files) > 0; files = files[2:] {
		require.NoError(r.t, archive.WriteHeader(&tar.Header{Name: "package/" + files[0], Mode: 0o600, Size: int64(len(files[1]))}))
		_, _ = archive.Write([]byte(files[1]))
	}
	require.NoError(r.t, archive.WriteHeader(&tar.Header{Name: "package/link", Typeflag: tar.TypeSymlink, Linkname: "/etc"}))
	require.NoError(r.t, archive.Close())
	require.NoError(r.t, zipped.Close())

	name, version, sum := fields["name"].(string), fields["version"].(string), sha512.Sum512(data.Bytes())
	file := name + "/-/" + path.Base(name) + "-" + version + ".tgz"
	if name == "@team/lib" {
		file = "download/" + version // as some registries have it
	}
	fields["dist"] = map[string]string{"tarball": r.URL + "/" + file, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.versions[name] == nil {
		r.versions[name] = map[string]any{}
	}
	r.versions[name][version], r.tarballs[file] = fields, data.Bytes()
}

// fetcher has the machine's sources and the registry, and its cache in dir.
func (r *teamRegistry) fetcher(dir string) func() (*fetch.Fetcher, error) {
	found, err := machine.Find()
	require.NoError(r.t, err)
	found.NPM.Scopes = map[string]string{"@team": r.URL}
	found.Credentials = append(found.Credentials, web.Credential{Prefix: r.URL, Authorization: "Bearer " + teamToken})
	return sync.OnceValues(func() (*fetch.Fetcher, error) { return fetch.New(fetch.Options{Sources: &found, Dir: dir}) })
}

// lockNPM makes the command "team" the agent.
func (b *bench) lockNPM(from pins.Lock, move []pins.Kind, packages ...string) (*Resolution, error) {
	return b.resolveNPM(ResolveOptions{From: from, Move: move}, packages...)
}

func (b *bench) resolveNPM(opts ResolveOptions, packages ...string) (*Resolution, error) {
	d := pins.Declared()
	d.NPM, d.Boxes = packages, map[string]pins.Distribution{pins.DefaultBox: d.Boxes[pins.DefaultBox]}
	d.Agent = pins.Agent{Command: "team", State: []string{"~/.team"}}
	return b.Resolve(b.t.Context(), d, opts)
}

func TestNPMPackages(t *testing.T) {
	t.Parallel()
	b, team := newBench(t), newTeamRegistry(t)
	b.fetcher = team.fetcher("")
	team.publish(`{"name": "@team/lib", "version": "1.0.0", "bin": {"from-a-dependency": "index.js"}}`, "index.js", `module.exports = "lib 1.0"`)
	team.publish(`{"name": "@team/musl", "version": "1.0.0", "libc": ["musl"]}`)
	team.publish(`{"name": "@team/cli", "version": "1.0.0", "bin": {"team": "./cli.js"}, "scripts": {"postinstall": "touch ran"}, "engines": {"node": "<10"},
		"dependencies": {"alias": "npm:@team/lib@^1", "@team/inside": "1"}, "bundleDependencies": ["@team/inside"], "optionalDependencies": {"@team/musl": "1"}}`,
		"cli.js", "#!/usr/bin/env node\r\nconsole.log(require('alias'), require('@team/inside'), require('prettier').version[0])",
		"node_modules/@team/inside/package.json", `{"name": "@team/inside", "version": "1.0.0"}`,
		"node_modules/@team/inside/index.js", `module.exports = "bundled"`)

	// Its script would put the program in the place of an empty file, as Bun's does.
	program, err := os.ReadFile("/bin/echo")
	require.NoError(t, err)
	team.publish(`{"name": "@team/say-linux", "version": "1.0.0", "cpu": ["x64", "arm64"]}`, "bin/say", string(program))
	team.publish(`{"name": "@team/say", "version": "1.0.0", "bin": {"say": "say.exe"}, "scripts": {"postinstall": "cp"},
		"optionalDependencies": {"@team/say-linux": "1"}}`, "say.exe", "")

	locked, err := b.lockNPM(pins.Locked(), nil, "prettier@3", "esbuild@0.25", "@modelcontextprotocol/server-memory", "@team/cli@1", "@team/say@1")
	require.NoError(t, err)
	warnings := strings.Join(locked.Warnings, "\n")
	assert.Contains(t, warnings, "npm:@team/cli is installed without the install scripts of @team/cli@1.0.0")
	assert.Contains(t, warnings, "@team/cli@1.0.0 asks for node: '<10'")
	assert.Contains(t, warnings, "the npm registry for @team gives no release dates")

	file := filepath.Join(t.TempDir(), "boxbuild.lock")
	require.NoError(t, WriteLock(file, locked.Lock))
	lock, err := ReadLock(file)
	require.NoError(t, err)
	for i, native := range []string{"@esbuild/linux-x64", "@esbuild/linux-arm64"} {
		tools := lock.Boxes[i].NPM
		assert.Equal(t, locked.Lock.Boxes[i].NPM, tools)
		assert.Len(t, tools[1].Packages, 2, "the tool and its alias")
		require.Len(t, tools[3].Packages, 2)
		assert.Equal(t, native, tools[3].Packages[0].Name)
	}
	text, err := json.Marshal(lock)
	require.NoError(t, err)
	assert.NotRegexp(t, `s3cret|127\.0\.0\.1`, string(text))

	box, err := b.Select(t.Context(), lock, Choice{})
	require.NoError(t, err)
	_, err = b.build(box)
	require.NoError(t, err)
	assert.Empty(t, b.drift(box))
	lines := strings.Split(b.sh(box.Ref, `
		echo 'a  =  1' | prettier --parser babel
		echo 'let b: number = 2' | esbuild --loader=ts --minify
		bash -lc team
		say native
		command -v from-a-dependency || find /opt/npm -name ran | wc -l
		echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}' |
			mcp-server-memory 2>/dev/null | jq -r .result.serverInfo.name`), "\n")
	assert.Equal(t, []string{"a = 1;", "let b=2;", "lib 1.0 bundled 3", "native", "0", "memory-server"}, lines[:6])
	assert.Equal(t, []string{"team"}, box.recipe.Config.Config.Cmd)
	box.Pins.Agent.Command = "typo"
	mistaken, err := plan(t.Context(), b.selection(box), false)
	require.NoError(t, err)
	assert.ErrorContains(t, b.fails(mistaken), "the box has no command 'typo'")
	var sbom strings.Builder
	require.NoError(t, box.WriteSBOM(&sbom))
	assert.Contains(t, sbom.String(), "pkg:npm/%40team/lib@1.0.0")

	// A teammate asks for metadata only where the tarball's address is unusual.
	teammate, err := team.fetcher(t.TempDir())()
	require.NoError(t, err)
	team.metadata = 0
	require.NoError(t, teammate.All(t.Context(), box.inputs(pins.Box{NPM: box.Pins.NPM[1:2]}.Artifacts())))
	assert.Equal(t, 1, team.metadata)

	team.publish(`{"name": "@team/lib", "version": "1.1.0"}`)
	team.publish(`{"name": "@team/arm", "version": "1.0.0", "cpu": ["arm64"]}`)
	team.publish(`{"name": "@team/x64", "version": "1.0.0", "cpu": ["x64"]}`)
	own := map[pins.Platform]string{pins.AMD64: "@team/x64", pins.ARM64: "@team/arm"}[b.box.Platform]
	kept, err := b.lockNPM(lock, nil, "@team/cli@1", own+"@1")
	require.NoError(t, err)
	for _, box := range kept.Lock.Boxes {
		gaps, _ := json.Marshal(box.Gaps)
		assert.Equal(t, box.Platform != b.box.Platform, bytes.Contains(gaps, []byte(own+" 1.0.0 is only for")))
	}
	assert.NotContains(t, kept.Changes, pins.Change{Kind: pins.KindNPM, Pin: "@team/lib", Old: "1.0.0", New: "1.1.0", Note: "for @team/cli"})
	moved, err := b.lockNPM(lock, []pins.Kind{pins.KindNPM}, "@team/cli@1")
	require.NoError(t, err)
	assert.Contains(t, moved.Changes, pins.Change{Kind: pins.KindNPM, Pin: "@team/lib", Old: "1.0.0", New: "1.1.0", Note: "for @team/cli"})

	team.publish(`{"name": "@team/git", "version": "1.0.0", "dependencies": {"a": "git+` + team.URL + `/a.git"}}`)
	team.publish(`{"name": "@team/mac", "version": "1.0.0", "os": ["darwin"]}`)
	team.publish(`{"name": "@team/twin", "version": "1.0.0", "bin": {"team": "cli.js"}}`)
	team.publish(`{"name": "@team/fetches", "version": "1.0.0", "bin": {"fetches": "bin/fetches"}, "scripts": {"postinstall": "curl"}}`)
	for name, reason := range map[string]string{
		"@team/fetches": `run = "npm install --global '@team/fetches@1'"`,
		"@team/typo":    "the registry has no @team/typo@1", "@team/git": "/a.git",
		"@team/mac": "@team/mac 1.0.0 is only for darwin", "@team/twin": `both have the command "team"`,
	} {
		_, err := b.lockNPM(lock, nil, "@team/cli@1", name+"@1")
		var blamed *kind.PinError
		require.ErrorAs(t, err, &blamed)
		assert.Equal(t, name, blamed.Pin)
		assert.ErrorContains(t, err, reason)
	}
}
