package detect

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// read takes names and contents in turn.
func read(pairs ...string) (*Findings, error) {
	project := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		project[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
	return Read(project, "3.13.5")
}

func specs(f *Findings) string {
	var all []string
	for _, t := range f.Toolchains {
		all = append(all, t.Spec())
	}
	return strings.Join(all, " ")
}

func requires(s string) string { return "[project]\nrequires-python = \"" + s + "\"\n" }
func engines(s string) string  { return `{"engines": {"node": "` + s + `"}}` }

var samples = []struct{ file, content, want string }{
	{".python-version", "3.11\n", "python=3.11"},
	{".python-version", "# ours\n\n3.11.4\n3.10.1\n", "python=3.11.4"},
	{".python-version", "cpython@3.12", "python=3.12"},
	{".python-version", "\"3.12\" \n", "python=3.12"},
	{".python-version", "3.13\n", ""},
	{".python-version", "3\n", ""},
	{".python-version", "3.13.1\n", "python=3.13.1"},
	{"pyproject.toml", requires(">=3.9"), ""},
	{"pyproject.toml", requires(">= 3.9, < 3.13"), "python=3.12"},
	{"pyproject.toml", requires("~=3.11.2"), "python=3.11"},
	{"pyproject.toml", requires("~=3.11"), ""},
	{"pyproject.toml", requires("==3.10.*"), "python=3.10"},
	{"pyproject.toml", requires("==3.11.4"), "python=3.11.4"},
	{"pyproject.toml", requires(">=3.14"), "python=3.14"},
	{"pyproject.toml", "[tool.poetry.dependencies]\npython = \"~3.11\"\n", "python=3.11"},
	{"pyproject.toml", "[tool.ruff]\n", ""},
	{".nvmrc", "v22.11.0\n", "nodejs=22.11.0"},
	{".nvmrc", "22 # for CI too\n", "nodejs=22"},
	{".nvmrc", "lts/*\n", "nodejs=26"},
	{".nvmrc", "lts/-1\n", "nodejs=24"},
	{".nvmrc", "lts/Iron\n", "nodejs=20"},
	{".nvmrc", "node\n", "nodejs"},
	{".node-version", "20.x\n", "nodejs=20"},
	{"package.json", engines(">=18.x"), "nodejs=26"},
	{"package.json", engines("^18.17.0 || ^20.3.0"), "nodejs=20"},
	{"package.json", engines(">= 20 <23"), "nodejs=22"},
	{"package.json", engines("22"), "nodejs=22"},
	{"package.json", engines("~22.11.0"), "nodejs=22.11"},
	{"package.json", engines("20.11.1"), "nodejs=20.11.1"},
	{"package.json", `{"engines": ["node >= 0.4"]}`, "nodejs=26"},
	{"go.mod", "module m\n\ngo 1.26.2 // why\n\nfuture thing\n", "go=1.26"},
	{"go.mod", "module m\ngo 1.24\ntoolchain go1.25.3\n", "go=1.25.3"},
	{"go.mod", "module m\ngo 1.25rc1\ntoolchain default\n", "go=1.25"},
	{"go.mod", "module m\ngo 1.13\n", "go"},
	{"rust-toolchain.toml", "[toolchain]\nchannel = \"1.90\"\n", "rust=1.90"},
	{"rust-toolchain", "[toolchain]\nchannel = 'stable'\n", "rust"},
	{"rust-toolchain", "1.85.1-x86_64-unknown-linux-gnu\n", "rust=1.85.1"},
	{".tool-versions", "java temurin-21.0.4+7.0.LTS\n# go 1\nnodejs\t22.1.0 20\ngolang 1.26.1\nterraform 1\n", "nodejs=22.1.0 go=1.26.1 openjdk=21"},
	{".java-version", "1.8\n", "openjdk=8"},
}

func TestFilesAsPeopleWriteAndSaveThem(t *testing.T) {
	for _, s := range samples {
		windows := strings.ReplaceAll(s.content, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		for _, saved := range []string{s.content, "\ufeff" + windows, wide} {
			f, err := read(s.file, saved)
			require.NoError(t, err, "%s: %q", s.file, saved)
			assert.Equal(t, s.want, specs(f), "%s: %q", s.file, saved)
			assert.NotContains(t, strings.Join(f.Notes, ""), "ignored")
		}
	}
}

func TestWhatCannotBeHadIsSaidAndTheNextFileDecides(t *testing.T) {
	f, err := read(".python-version", "my-venv", "pyproject.toml", requires("<3.12"),
		"rust-toolchain", "nightly-2026-01-01", "Cargo.toml", "", ".nvmrc", "20", "package.json", engines(">=18"))
	require.NoError(t, err)
	assert.Equal(t, []Toolchain{{"python", "3.11", "pyproject.toml"}, {"nodejs", "20", ".nvmrc"}, {"rust", "", "Cargo.toml"}}, f.Toolchains)
	require.Len(t, f.Notes, 2)
	assert.Contains(t, f.Notes[0], `"my-venv" in .python-version`)
}

func TestBadFilesAreNamed(t *testing.T) {
	for _, bad := range [][3]string{
		{"package.json", "{\n\"a\": 1,\n}", "line 3"},
		{"pyproject.toml", "[project]\nname = x\n", "line 2"},
		{"pyproject.toml", "[project]\nrequires-python = 3.10\n", "in quotes"},
		{".nvmrc", strings.Repeat("\n", maxFile+1), "limit of 1 MiB"},
		{"package.json", engines(strings.Repeat("1 || ", 99)), "limit of 256 bytes"},
		{"pyproject.toml", strings.Repeat("[t]\n", 10_001), "limit of 10000 keys"},
		{"pyproject.toml", "a = {" + strings.Repeat("b=1,", 10_001) + "}", "limit of 10000 keys"},
		{"rust-toolchain.toml", strings.Repeat("a.", 10_001) + "a = 1", "limit of 10000 keys"},
		{"go.mod", "// a\nrequire x\nrequire y\n", "go.mod:2: usage: require module/path v1.2.3; mend it"},
		{".nvmrc", "2\x002\x00", "UTF-8"},
	} {
		_, err := read(bad[0], bad[1])
		assert.ErrorContains(t, err, bad[0])
		assert.ErrorContains(t, err, bad[2])
	}
}

func TestIgnoredNodeModulesArePrivate(t *testing.T) {
	private := func(pairs ...string) []string {
		f, err := read(pairs...)
		require.NoError(t, err)
		var file struct{ Run struct{ Private []string } }
		require.NoError(t, toml.Unmarshal([]byte(f.File()), &file))
		return file.Run.Private
	}
	for _, ignore := range []string{"node_modules", "\ufeff/node_modules/\r\ndist\r\n", "dist\n**/node_modules/**\n"} {
		assert.Equal(t, []string{"node_modules"}, private("package.json", "{}", ".gitignore", ignore), ignore)
	}
	assert.Empty(t, private("package.json", "{}"))
	assert.Empty(t, private("package.json", "{}", ".gitignore", "# node_modules\nnode_modules/.cache\n"))
	assert.Empty(t, private(".gitignore", "node_modules"))
}

// Whatever a project holds, the file is TOML with plain specs in it.
func FuzzRead(f *testing.F) {
	for _, s := range samples {
		f.Add(s.file, s.content)
	}
	f.Add("tests/\"\n\x7f.env", "")
	f.Fuzz(func(t *testing.T, name, content string) {
		found, err := read(name, content)
		if err != nil {
			return
		}
		var file struct{ Packages struct{ Conda []string } }
		require.NoError(t, toml.Unmarshal([]byte(found.File()), &file))
		require.Equal(t, specs(found), strings.Join(file.Packages.Conda, " "))
		for _, spec := range file.Packages.Conda {
			require.Regexp(t, `^[a-z]+(=\d+(\.\d+){0,2})?$`, spec)
		}
	})
}

func TestNearest(t *testing.T) {
	assert.Equal(t, []string{"3.11.3", "3.11.4", "3.11.1", "3.11"}, Toolchain{Package: "python", Version: "3.11.2"}.Nearest())
	assert.Equal(t, []string{"1.25.3", "1.25.4", "1.25"}, Toolchain{Package: "go", Version: "1.25.2"}.Nearest())
	assert.Equal(t, []string{"22.3", "22.4", "22.5", "22"}, Toolchain{Package: "nodejs", Version: "22.3.0"}.Nearest())
	assert.Empty(t, Toolchain{Package: "python", Version: "3.11"}.Nearest())
}
