package npm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

const output = `{"packages": {
"": {"dependencies": {"tool": "1"}},
"node_modules/tool": {"version": "1.0.0", "bin": {"tool": "cli.js"},
	"dependencies": {"a": "^1", "alias": "npm:@real/name@2", "inside": "github:some/one"},
	"optionalDependencies": {"x64": "1", "arm": "1", "musl": "1", "wraps-mac": "1", "unpublished": "1"}},
"node_modules/tool/node_modules/inside": {"version": "1.0.0", "inBundle": true, "dependencies": {"b": "1"}},
"node_modules/a": {"version": "1.0.0", "hasInstallScript": true, "dependencies": {"b": "2"}, "peerDependencies": {"tool": "*"}},
"node_modules/a/node_modules/b": {"version": "2.0.0", "os": ["!win32"]},
"node_modules/b": {"version": "1.0.0"},
"node_modules/alias": {"name": "@real/name", "version": "2.0.0"},
"node_modules/x64": {"version": "1.0.0", "os": "linux", "cpu": ["x64"], "libc": ["glibc"]},
"node_modules/arm": {"version": "1.0.0", "cpu": ["arm64"]},
"node_modules/musl": {"version": "1.0.0", "libc": ["musl"]},
"node_modules/wraps-mac": {"version": "1.0.0", "dependencies": {"mac": "1", "for-mac": "1"}},
"node_modules/mac": {"version": "1.0.0", "os": ["darwin"]},
"node_modules/for-mac": {"version": "1.0.0"}}}
[]
added 3 packages`

var tool = spec{"tool@1", "tool", "1"}

func TestEachPlatformGetsWhatNpmWouldInstall(t *testing.T) {
	a, err := parseOutput(tool, []byte(output))
	require.NoError(t, err)
	all := a.tree
	assert.Equal(t, "\nadded 3 packages", a.warnings)
	for platform, native := range map[pins.Platform]string{pins.AMD64: "x64=x64@1.0.0", pins.ARM64: "arm=arm@1.0.0"} {
		locked, err := all.forPlatform(platform, tool)
		require.NoError(t, err)
		var found []string
		for _, p := range locked.Packages {
			found = append(found, p.Path+"="+id(p))
			assert.Equal(t, p.Path == "a", p.SkipsScript)
		}
		assert.ElementsMatch(t, []string{"tool=tool@1.0.0", "a=a@1.0.0", "a/node_modules/b=b@2.0.0", "b=b@1.0.0", "alias=@real/name@2.0.0", native}, found)
	}

	all["node_modules/a"].Dependencies["x64"] = "1"
	_, err = all.forPlatform(pins.ARM64, tool)
	assert.EqualError(t, err, "x64 1.0.0 is only for linux x64 glibc")
}

func TestOnlyARegistrysPackagesAreLocked(t *testing.T) {
	for _, source := range []string{"github:me/a", "me/a", "git+ssh://git.example/a.git", "https://files.example/a.tgz", "file:../a", "a.tgz"} {
		_, err := parseOutput(tool, []byte(strings.Replace(output, "^1", source, 1)))
		assert.ErrorContains(t, err, "tool takes a from "+source)
		_, err = declare(&pins.Declaration{}, "a@"+source)
		assert.ErrorContains(t, err, "not a package of an npm registry")
	}
}

func TestSpecs(t *testing.T) {
	for text, name := range map[string]string{
		"prettier": "prettier", "prettier@3": "prettier", "@scope/name@^1.2": "@scope/name", "@scope/name": "@scope/name",
		"a@>=1 <3 || 4.x": "a", "a@next": "a", "old@npm:@scope/name@1": "old",
		"": "", "@": "", "../a": "", "-g": "", "a/b": "", "@a/..": "", "node_modules": "", "a@1\n2": "", strings.Repeat("a", maxSpec+1): "",
	} {
		got, err := declare(&pins.Declaration{}, text)
		if assert.Equal(t, name == "", err != nil, "%q: %v", text, err) && err == nil {
			assert.Equal(t, name, got)
		}
	}
	errs := validate(pins.Declaration{NPM: []string{"a@1", "a@2"}})
	require.Len(t, errs, 1)
	var blamed *kind.PinError
	require.ErrorAs(t, errs[0], &blamed)
	assert.Equal(t, "a", blamed.Pin)
}

func TestALockMustHoldExactlyTheClosure(t *testing.T) {
	pin := func(path string, requires ...string) pins.NPMPackage {
		return pins.NPMPackage{Path: path, Size: 1, SHA256: strings.Repeat("a", 64), Requires: requires}
	}
	problems := func(packages ...pins.NPMPackage) kind.Problems {
		return check(pins.Declaration{NPM: []string{"tool@1"}}, pins.Box{NPM: []pins.NPMTool{{Name: "tool", Spec: "tool@1", Packages: packages}}})
	}
	assert.Empty(t, problems(pin("tool", "a"), pin("a", "tool")))
	assert.Equal(t, kind.Problems{{Pin: "tool", Wanted: "the package a", Found: kind.Nothing}}, problems(pin("tool", "a")))
	assert.Equal(t, kind.Problems{{Pin: "tool", Wanted: "only the packages that it needs", Found: "a"}}, problems(pin("tool"), pin("a")))
}

func FuzzAnswer(f *testing.F) {
	f.Add("tool@1", output)
	f.Add("@a/b@npm:c", `{"packages": {"node_modules/@a/b": {"dependencies": {"../..": "", "": ""}}, "x": {}}} []`)
	f.Fuzz(func(t *testing.T, text, output string) {
		s, err := parseSpec(text)
		if err != nil {
			return
		}
		a, err := parseOutput(s, []byte(output))
		if err != nil {
			return
		}
		if locked, err := a.tree.forPlatform(pins.AMD64, s); err == nil {
			for i := range locked.Packages {
				locked.Packages[i].Size, locked.Packages[i].SHA256 = 1, strings.Repeat("a", 64)
			}
			assert.Empty(t, checkTool(s, locked))
		}
	})
}
