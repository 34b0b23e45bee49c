package detect

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"boxbuild/internal/project/projectfile"
	"boxbuild/pins"
)

var index = Index{
	Python: "3.13.5",
	Conda: func(...string) (_, _ map[string][]string, _ error) {
		all := map[string][]string{}
		for name, versions := range map[string]string{
			"python":  "3.9.20 3.10.9 3.11.1 3.11.4 3.11.9 3.12.8 3.13.1 3.13.9 3.14.2 3.15.0 3.16.0rc1",
			"nodejs":  "16.20.0 18.20.1 20.11.1 20.19.0 21.7.0 22.1.0 22.11.0 22.12.0 22.20.0 24.8.0 24.9.0 25.1.0 26.2.0 27.0.0",
			"go":      "1.24.1 1.25.2 1.25.3 1.25.8 1.26.1 1.26.3",
			"rust":    "1.84.0 1.85.1 1.90.0 1.95.0 1.96.0",
			"openjdk": "8.0.412 11.0.9 17.0.9 21.0.4 22.0.1 25.0.2",
			"ruby":    "3.2.2 3.3.3 3.3.6 3.4.8 4.0.2",
			"maven":   "3.8.8 3.9.16", "gradle": "7.4.2 8.10.2 8.11.1 9.3.1", "postgresql": "16.4 17.10 18.6", "redis-server": "7.4.7 8.8.0",
			"go-task": "3.51.1", "golangci-lint": "2.11.4 2.12.2", "gh": "2.99.0", "pgvector": "0.8.1",
			"rust-std-wasm32-unknown-unknown": "1.90.0 1.96.0",
		} {
			all[name] = strings.Fields(versions)
		}
		return all, nil, nil
	},
	HasGo: func(version string) (bool, error) { return version == "1.26.4" || version == "1.27.0", nil },
}

// write takes names and contents in turn.
func write(t testing.TB, dir string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, pair[0])), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o644))
	}
	return dir
}

// tracked makes a repository that tracks these files.
func tracked(t *testing.T, pairs ...string) string {
	dir := write(t, t.TempDir(), pairs...)
	for _, args := range [][]string{{"init", "-q"}, {"add", "-f", "."}} {
		require.NoError(t, exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, args...)...).Run())
	}
	return dir
}

// planIn also checks that boxbuild accepts the file.
func planIn(t testing.TB, dir string) (*Plan, error) {
	project, err := Read(dir)
	if err != nil {
		return nil, err
	}
	plan, err := project.Plan(index)
	if err == nil {
		_, err := projectfile.Parse(filepath.Join(dir, "boxbuild.toml"), []byte(plan.File()), nil)
		require.NoError(t, err, plan.File())
	}
	return plan, err
}

func mustIn(t *testing.T, dir string) *Plan {
	plan, err := planIn(t, dir)
	require.NoError(t, err)
	return plan
}

func must(t *testing.T, pairs ...string) *Plan { return mustIn(t, write(t, t.TempDir(), pairs...)) }

func specs(plan *Plan) string {
	var all []string
	for _, pkg := range plan.Packages {
		all = append(all, strings.TrimPrefix(string(pkg.Kind)+":", "conda:")+pkg.Spec())
	}
	return strings.Join(all, " ")
}

func steps(plan *Plan) (all []string) {
	for _, s := range plan.Setup {
		all = append(all, fmt.Sprintf("%s: %s %v", s.Dir, s.Run, s.Watch))
	}
	return all
}

func unused(plan *Plan) string {
	var all string
	for _, u := range plan.Unused {
		all += u.File + ": " + u.Reason + "\n"
	}
	return all
}

func lines(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func requires(s string) string {
	return "[project]\nname = \"a\"\nversion = \"1\"\nrequires-python = \"" + s + "\"\n"
}
func engines(s string) string { return `{"engines": {"node": "` + s + `"}}` }
func pom(s string) string {
	return `<?xml version="1.0" encoding="ISO-8859-1"?><project xmlns="urn:pom"><name>&oslash;</name>` + s + "</project>\n"
}

func enforces(rule, version string) string {
	return pom(fmt.Sprintf("<build><plugins><plugin><executions><execution><configuration><rules><%s><version>%s</version></%[1]s>"+
		"</rules></configuration></execution></executions></plugin></plugins></build>", rule, version))
}

const withDependency = `{"dependencies": {"a": "1"}}`

var samples = []struct{ file, content, want string }{
	{".python-version", "3.11\n", "python=3.11"},
	{".python-version", "# ours\n\n3.11.4\n3.10.1\n", "python=3.11.4"},
	{".python-version", "cpython@3.12", "python=3.12"},
	{".python-version", "\"3.12\" \n", "python=3.12"},
	{".python-version", "3.13\n", ""},
	{".python-version", "3\n", ""},
	{".python-version", "3.13.1\n", "python=3.13.1"},
	{".python-version", "3.11.2\n", "python=3.11.4"},
	{"pyproject.toml", requires(">=3.9"), ""},
	{"pyproject.toml", requires(">= 3.9, < 3.13"), "python=3.12"},
	{"pyproject.toml", requires("~=3.11.2"), "python>=3.11.4,<3.12"},
	{"pyproject.toml", requires("~=3.11"), ""},
	{"pyproject.toml", requires("==3.10.*"), "python=3.10"},
	{"pyproject.toml", requires("==3.11.4"), "python=3.11.4"},
	{"pyproject.toml", requires(">=3.14"), "python=3.14"},
	{"pyproject.toml", requires(">=3.15"), "python=3.15"},
	{"pyproject.toml", "[tool.poetry.dependencies]\npython = \"~3.11\"\n", "python=3.11 python:poetry"},
	{"pyproject.toml", "[tool.poetry.dependencies]\npython = \"~=3.11.0\"\n", "python=3.11 python:poetry"},
	{"setup.py", "setup(\n  python_requires='<3.12',\n)\n", "python=3.11"},
	{"Pipfile", "[requires]\npython_version = \"3.12\"\n", "python=3.12 python:pipenv"},
	{"requirements.txt", "psycopg2==2.9\nmysqlclient-extra\n", "apt:libpq-dev"},
	{"requirements.txt", "psycopg2-binary\n", ""},
	{".nvmrc", "v22.11.0\n", "nodejs=22.11.0"},
	{".nvmrc", "v22.11.99\n", "nodejs=22.12.0"},
	{".nvmrc", "22 # for CI too\n", "nodejs=22"},
	{".nvmrc", "lts/*\n", "nodejs=26"},
	{".nvmrc", "lts/-1\n", "nodejs=24"},
	{".nvmrc", "lts/Iron\n", "nodejs=20"},
	{".node-version", "20.x\n", "nodejs=20"},
	{".node-version", ">=18 <21\n", "nodejs=20"},
	{"package.json", engines(">=18.x"), "nodejs=26"},
	{"package.json", engines(">=18 <22"), "nodejs=20"},
	{"package.json", engines("^18.17.0 || ^20.3.0"), "nodejs>=20.11.1,<21"},
	{"package.json", engines("25"), "nodejs=25"},
	{"package.json", engines("~22.11.0"), "nodejs=22.11"},
	{"package.json", engines("20.11.1"), "nodejs=20.11.1"},
	{"package.json", engines("20.11.0"), "nodejs=20.11.1"},
	{"package.json", `{"engines": ["node >= 0.4"]}`, "nodejs=26"},
	{"package.json", `{"volta": {"node": "22.1.0"}}`, "nodejs=22.1.0"},
	{"package.json", `{"packageManager": "pnpm@9.15.0+sha512.abc"}`, "nodejs=26 npm:pnpm@9.15.0"},
	{"package.json", `{"packageManager": "yarn@4.9.1"}`, "nodejs=26 npm:yarn@npm:@yarnpkg/cli-dist@4.9.1"},
	{"package.json", `{"devEngines": {"packageManager": {"name": "bun", "version": "^1.2"}}}`, "nodejs=26 npm:bun@^1.2"},
	{"go.mod", "module m\n\ngo 1.26.2 // why\n\nfuture thing\n", "go>=1.26.3,<1.27"},
	{"go.mod", "module m\ngo 1.24\ntoolchain go1.25.3\n", "go=1.25.3"},
	{"go.mod", "module m\ngo 1.25rc1\ntoolchain default\n", "go=1.25"},
	{"go.mod", "module m\ngo 1.25.9\n", "go=1.26"},
	{"go.mod", "module m\ngo 1.25.1\ntoolchain go1.26.5\n", "go=1.26.3"},
	{"go.mod", "module m\ngo 1.13\n", "go"},
	{"go.work", "go 1.25\n\nuse (\n\t./a\n)\n", "go=1.25"},
	{"rust-toolchain.toml", "[toolchain]\nchannel = \"1.90\"\n", "rust=1.90"},
	{"rust-toolchain", "[toolchain]\nchannel = 'stable'\n", "rust"},
	{"rust-toolchain", "1.85.1-x86_64-unknown-linux-gnu\n", "rust=1.85.1"},
	{"rust-toolchain.toml", "[toolchain]\nchannel = \"1.95\"\ntargets = [\"wasm32-unknown-unknown\"]\n", "rust=1.96 rust-std-wasm32-unknown-unknown"},
	{"Cargo.toml", "[package]\nrust-version = \"1.85\"\n", "rust=1.96"},
	{".tool-versions", "java temurin-21.0.4+7.0.LTS\n# go 1\nnodejs\t22.1.0 20\ngolang 1.26.1\n", "openjdk=21 nodejs=22.1.0 go=1.26.1"},
	{"mise.toml", "[tools]\nnode = [\"22\", \"20\"]\npython = { version = \"3.12\" }\ntask = 3\n\"npm:prettier\" = \"3\"\n", "nodejs=22 python=3.12 go-task=3 npm:prettier@3"},
	{".config/mise.toml", "[tools]\nruby = \"3.3\"\n", "ruby=3.3"},
	{".sdkmanrc", "java=17.0.9-tem\n", "openjdk=17"},
	{".java-version", "26\n", "openjdk=25"},
	{".java-version", "1.8\n", "openjdk=8"},
	{"pom.xml", pom(""), "openjdk=21 maven=3"},
	{"pom.xml", pom("<properties><v>25</v><maven.compiler.release>${v}</maven.compiler.release></properties>"), "openjdk=25 maven=3"},
	{"pom.xml", pom("<properties><maven.compiler.source>1.7</maven.compiler.source></properties>"), "openjdk=17 maven=3"},
	{"pom.xml", enforces("requireJavaVersion", "[1.8,12)"), "openjdk=11 maven=3"},
	{"pom.xml", enforces("requireMavenVersion", "3.9"), "openjdk=21 maven>=3.9.16,<4"},
	{"build.gradle.kts", "// jvmToolchain(8)\njava { toolchain { languageVersion = JavaLanguageVersion.of(17) } }\n", "openjdk=17 gradle"},
	{"build.gradle", "sourceCompatibility = JavaVersion.VERSION_25\n", "openjdk=25 gradle"},
	{"Gemfile", "gem 'rake'\n", "ruby=3.4"},
	{"Gemfile", "ruby '~> 3.3.1'\n", "ruby>=3.3.3,<3.4"},
	{"Gemfile", "ruby \">= 3.1\", \"< 3.3\"\ngem \"pg\"\n", "ruby=3.2 apt:libpq-dev"},
	{".ruby-version", "ruby-3.3.5\n", "ruby=3.3.6"},
	{".pre-commit-config.yaml", "repos: []\n", "python:pre-commit"},
	{"compose.yaml", "services:\n  db:\n    image: pgvector/pgvector:pg16\n  cache:\n    image: redis:7-alpine\n", "redis-server=7 postgresql=16 pgvector"},
	{".devcontainer.json", "{\n// ours\n\"image\": \"registry.example/devcontainers/python:1-3.12-bookworm\",\n}", "python=3.12"},
}

func TestFilesAsPeopleWriteAndSaveThem(t *testing.T) {
	for _, s := range samples {
		windows := strings.ReplaceAll(s.content, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		for _, saved := range []string{s.content, "\ufeff" + windows, wide} {
			plan := must(t, s.file, saved)
			assert.Equal(t, s.want, specs(plan), "%s: %q", s.file, saved)
			assert.Empty(t, unused(plan))
		}
	}
}

func TestAConstraintWinsOverAPreference(t *testing.T) {
	plan := must(t, ".python-version", "my-venv", "pyproject.toml", requires("<3.12"),
		"rust-toolchain", "nightly-2026-01-01", "Cargo.toml", "", ".nvmrc", "20", "package.json", engines(">=22"))
	assert.Equal(t, "nodejs=22 python=3.11 rust", specs(plan))
	assert.Equal(t, `.python-version: "my-venv" names no release of python on conda-forge
rust-toolchain: "nightly-2026-01-01" names no release of rust on conda-forge
.nvmrc: it asks for nodejs 20, and package.json for >=22
`, unused(plan))
}

func TestAVersionThatTheProjectRejectsIsNeverChosen(t *testing.T) {
	for want, files := range map[string][]string{
		".nvmrc asks for nodejs 999":                           {".nvmrc", "999"},
		"(the nearest are 16.20.0, 18.20.1, 20.11.1, 20.19.0)": {"package.json", engines("20.11.0"), "yarn.lock", ""},
		"package.json asks for nodejs 20.11.0":                 {"package.json", engines("20.11.0"), ".npmrc", "engine-strict=true\n"},
		"go.mod asks for go >=1.26.9":                          {"go.mod", "module m\ngo 1.26.9\n"},
		"pyproject.toml asks for python >=3.16":                {"pyproject.toml", requires(">=3.16")},
		"Cargo.toml asks for rust >=1.97":                      {"Cargo.toml", "[workspace.package]\nrust-version = \"1.97\"\n"},
		"Gemfile asks for ruby 3.3.5, and conda-f":             {"Gemfile", "ruby file: \".ruby-version\"\n", ".ruby-version", "3.3.5\n"},
	} {
		_, err := planIn(t, write(t, t.TempDir(), files...))
		assert.ErrorContains(t, err, want)
	}

	plan := must(t, "package.json", engines("22"), "old/package.json", engines("16"), "old/yarn.lock", "")
	assert.Equal(t, "nodejs=22", specs(plan))
	assert.Contains(t, unused(plan), "old/yarn.lock: package.json asks for nodejs 22, old/package.json asks for nodejs 16")
}

func TestUVIsToldOfAPythonThatItsFileDoesNotName(t *testing.T) {
	assert.Empty(t, must(t, ".python-version", "3.11").env)
	assert.Equal(t, "3.11", must(t, ".python-version", "3.11.2").env["UV_PYTHON"])
	plan := must(t, ".python-version", "3.13", "api/.python-version", "3.12", "api/requirements.txt", "")
	assert.Equal(t, "3.13", plan.env["UV_PYTHON"])
	assert.Equal(t, "api/.python-version: it asks for python 3.12, and .python-version for 3.13\n", unused(plan))
}

func TestGoComesFromTheModuleProxyWhileCondaIsBehind(t *testing.T) {
	for mise, want := range map[string]string{"1.27.0": "go1.27.0+auto", "1.28": "go1.26.4+auto", "1.25": "go1.26.4+auto"} {
		plan := must(t, "go.mod", "module m\ngo 1.26.4\n", "mise.toml", "[tools]\ngo = \""+mise+"\"\n")
		assert.Equal(t, "go", specs(plan))
		assert.Equal(t, want, plan.env["GOTOOLCHAIN"])
		assert.Equal(t, []string{".: go version []"}, steps(plan))
	}
}

func TestRetryTakesTheNextVersionOrLeavesAToolOut(t *testing.T) {
	plan := must(t, ".nvmrc", "22.11.0", "package.json", engines("22"), "Taskfile.yml", "")
	cause := assert.AnError
	require.NoError(t, plan.Retry(pins.KindConda, "nodejs", cause))
	require.NoError(t, plan.Retry(pins.KindConda, "go-task", cause))
	assert.Equal(t, "nodejs=22", specs(plan))
	assert.Contains(t, unused(plan), "Taskfile.yml: go-task is left out")
	assert.ErrorContains(t, plan.Retry(pins.KindConda, "nodejs", cause), ".nvmrc asks for nodejs=22")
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
		{"go.mod", "module m\n" + lines("toolchain go1.25.%d\n", 300), "limit of 200 versions"},
		{"pom.xml", "<project>\n<a></b>", "line 2"},
	} {
		_, err := planIn(t, write(t, t.TempDir(), bad[0], bad[1]))
		assert.ErrorContains(t, err, bad[0])
		assert.ErrorContains(t, err, bad[2])
	}
	// These do not stop the rest.
	for _, bad := range [][3]string{
		{"web/package.json", "{", "line 1"},
		{"compose.yml", strings.Repeat("a: 1\n", 10_001), "limit of 10000 keys"},
		{".devcontainer.json", strings.Repeat("[", maxFile), "limit of 10000 brackets"},
		{".devcontainer/devcontainer.json", "{]", "line 1"},
	} {
		plan := must(t, bad[0], bad[1], "go.mod", "module m\n")
		assert.Equal(t, "go", specs(plan))
		assert.Regexp(t, "^"+bad[0]+": cannot read .*"+bad[2], unused(plan))
	}
}

func TestEachProjectIsInstalledByItsOwnTool(t *testing.T) {
	const berry = "# generated\n\n__metadata:\n  version: 8\n"
	for _, c := range []struct {
		files                []string
		specs, step, private string
	}{
		{[]string{"package.json", withDependency}, "nodejs=26", ".: npm install --no-package-lock [package.json]", "node_modules"},
		{[]string{"web/package.json", withDependency, "web/package-lock.json", "", "web/.nvmrc", "20"}, "nodejs=20", "web: npm ci [package-lock.json package.json]", "web/node_modules"},
		{[]string{"package.json", withDependency, "yarn.lock", "# yarn lockfile v1\n"}, "nodejs=26 npm:yarn@1", ".: yarn install --frozen-lockfile [yarn.lock package.json]", "node_modules"},
		{[]string{"package.json", withDependency, "yarn.lock", berry}, "nodejs=26 npm:yarn@npm:@yarnpkg/cli-dist@4", ".: yarn install --immutable [yarn.lock package.json]", ".yarn/unplugged"},
		{
			[]string{"package.json", withDependency, "yarn.lock", berry, ".yarnrc.yml", "nodeLinker: node-modules\n"},
			"nodejs=26 npm:yarn@npm:@yarnpkg/cli-dist@4", ".: yarn install --immutable [yarn.lock package.json]", "node_modules",
		},
		{[]string{"pyproject.toml", requires(">=3.9"), "pdm.lock", ""}, "python:pdm[locked]", ".: pdm sync [pdm.lock pyproject.toml]", ".venv"},
		{
			[]string{"package.json", `{"workspaces": {"packages": ["./apps/{a,b}/", "libs/*", "../out"]}}`, "bun.lock", "", "libs/x/package.json", "{}"},
			"nodejs=26 npm:bun@1", ".: bun install --frozen-lockfile [bun.lock package.json]", "node_modules apps/a/node_modules apps/b/node_modules libs/*/node_modules",
		},
		{
			[]string{"package.json", "{}", "pnpm-lock.yaml", "lockfileVersion: '6.0'\n", "pnpm-workspace.yaml", "packages: ['examples/**', '!**/dist']", "examples/a/b/package.json", "{}"},
			"nodejs=26 npm:pnpm@8", ".: pnpm install --frozen-lockfile [pnpm-lock.yaml package.json pnpm-workspace.yaml]", "node_modules examples/**/node_modules",
		},
		{
			[]string{"pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n", "uv.lock", "", "libs/a/pyproject.toml", requires(">=3.14")},
			"python=3.14", ".: setup.sh project [uv.lock pyproject.toml libs/*/pyproject.toml]", ".venv",
		},
		{[]string{"backend/requirements.txt", "", "backend/requirements-dev.txt", ""}, "", "backend: setup.sh project [requirements-dev.txt requirements.txt]", "backend/.venv"},
		{[]string{"api/go.mod", "module m\ngo 1.25\n", "api/go.sum", ""}, "go=1.25", "api: go mod download [go.mod go.sum]", ""},
		{
			[]string{"go.work", "go 1.24\nuse ./a\n", "a/go.mod", "module a\ngo 1.25\n", "a/go.sum", ""},
			"go=1.25", ".: go list -m -f '{{.Path}}/...' | xargs go list -deps -test >/dev/null [go.work a/go.mod]", "",
		},
		{
			[]string{"Cargo.toml", "[workspace]\nmembers = ['crates/*']\n", "Cargo.lock", "[[package]]\nname = \"openssl-sys\"\n", "crates/a/Cargo.toml", ""},
			"rust apt:libssl-dev", ".: cargo fetch --locked [Cargo.lock]", "target",
		},
		{
			[]string{"Gemfile", "gemspec\n", "a.gemspec", "s.required_ruby_version = '>= 4.0'\n", "Gemfile.lock", "PLATFORMS\n  ruby\n"},
			"ruby=4.0", ".: BUNDLE_FROZEN=true bundle install [Gemfile.lock Gemfile a.gemspec]", "",
		},
		{[]string{"go.mod", "module m\n", "java/pom.xml", pom("")}, "go openjdk=21 maven=3", "", ""},
		{[]string{"website/package.json", withDependency}, "nodejs=26", "website: npm install --no-package-lock [package.json]", "website/node_modules"},
		{[]string{".gitignore", ".nvmrc\npackage-lock.json\n", ".nvmrc", "20", "package-lock.json", "", "package.json", withDependency}, "nodejs=20", ".: npm install --no-package-lock [package.json]", "node_modules"},
		{[]string{"go.work", "go 1.25\n", "vendor/modules.txt", "", "b/go.mod", "module b\n", "b/go.sum", ""}, "go=1.25", "", ""},
		{
			[]string{"pom.xml", pom("<properties><v>25</v></properties><modules><module>a</module></modules>"), "a/pom.xml", pom("<properties><java.version>${v}</java.version></properties>")},
			"openjdk=25 maven=3", "", "",
		},
		{[]string{"settings.gradle.kts", "", "buildSrc/src/main/kotlin/ours.gradle.kts", "jvmToolchain(17)"}, "openjdk=17 gradle", "", ".gradle"},
		{
			[]string{"settings.gradle", "", "lib/build.gradle", "", "gradle/wrapper/gradle-wrapper.properties", "distributionUrl=https\\://example.com/gradle-7.4.2-bin.zip\n"},
			"openjdk=17 gradle=7.4.2", "", ".gradle",
		},
	} {
		plan := must(t, c.files...)
		assert.Equal(t, c.specs, specs(plan), c.files)
		assert.Equal(t, c.step, strings.Join(steps(plan), "\n"))
		assert.Equal(t, c.private, strings.Join(plan.Private, " "))
		assert.Empty(t, unused(plan))
	}
}

func TestWhatIsNoPartOfTheProductIsListedOrNotSearched(t *testing.T) {
	dir := tracked(t, "go.mod", "module m\n", ".gitignore", "out/\n", "mix.exs", "", "pyproject.toml", "[tool.ruff]\n",
		"website/package.json", withDependency, "website/yarn.lock", "", "internal/testdata/a/Cargo.toml", "", "docs/requirements.txt", "",
		"android/build.gradle", "id 'com.android.application'", "bindings/js/package.json", withDependency, "vendor/x/Gemfile", "", "web/node_modules/a/package.json", "{}")
	write(t, dir, "out/pom.xml", "", "other/.git/HEAD", "", "other/Gemfile", "", "own/boxbuild.toml", "", "own/Gemfile", "")
	plan := mustIn(t, dir)
	assert.Equal(t, "go", specs(plan))
	assert.Equal(t, `pyproject.toml: it describes no project, and names no dependencies
mix.exs: init does not read this format; add its tools with 'boxbuild add conda:elixir'
android/build.gradle: it needs Android's SDK, which the box does not have
bindings/js/package.json: it has no lock file, and is in no workspace
docs/requirements.txt: a project's tests seldom need what is in a folder named docs
website/package.json: a project's tests seldom need what is in a folder named website
website/yarn.lock: a project's tests seldom need what is in a folder named website
internal/testdata/a/Cargo.toml: a project's tests seldom need what is in a folder named testdata
`, unused(plan))
}

func TestAProjectThatCannotBeInstalledGetsItsPythonAndNoStep(t *testing.T) {
	plan := must(t, "pyproject.toml", "[project]\nrequires-python = '<3.12'\n")
	assert.Equal(t, "python=3.11", specs(plan))
	assert.Empty(t, plan.Setup)
	assert.Contains(t, unused(plan), "lacks a name")
}

func TestNoStepChangesWhatGitTracks(t *testing.T) {
	plan := mustIn(t, tracked(t, "package.json", withDependency, "node_modules/a/index.js", "", "Cargo.toml", "", "target/spec.json", "",
		"Gemfile", "", "Gemfile.lock", "PLATFORMS\n  arm64-darwin-23\n"))
	assert.Empty(t, plan.Private)
	assert.Empty(t, plan.Setup)
	assert.Regexp(t, "^node_modules: git tracks.*\nGemfile.lock: it has no platform for Linux", unused(plan))
}

func TestDependenciesFromGitAreNamedAndNotAllowed(t *testing.T) {
	plan := must(t, "Gemfile", "", "Gemfile.lock", "GIT\n  remote: https://forge.example/a/b.git\n\nPLATFORMS\n  x86_64-linux\n")
	assert.Contains(t, plan.Notes[0], "boxbuild allow --save forge.example")
	assert.NotContains(t, plan.File(), "forge.example")
}

const database = `x-db: &db
  image: docker.io/library/postgres:${PG:-16}-alpine
services:
  Main.DB:
    <<: *db
    environment:
      - POSTGRES_USER=${DB_USER?not set}
      - POSTGRES_DB
      - POSTGRES_PASSWORD=hunter2
  web:
    build: .
`

func TestComposeGivesServicesWithTheirUserAndDatabase(t *testing.T) {
	t.Setenv("DB_USER", "from-the-host")
	dir := tracked(t, "compose.yml", database, ".env", "DB_USER=app\nPOSTGRES_DB=\"${DB_USER}_dev\"\n", "compose.prod.yml", database,
		"compose.override.yml", "services:\n  Main.DB:\n    ports: ['127.0.0.1:5433:5432']\n")
	plan := mustIn(t, dir)
	assert.Equal(t, []service{{name: "main-db", preset: "postgres", user: "app", database: "app_dev", port: 5433, source: "compose.yml", host: "Main.DB"}}, plan.services)
	assert.Equal(t, "postgresql=16", specs(plan))
	assert.NotContains(t, plan.File(), "hunter2")
	assert.Regexp(t, "^compose.yml: .* not web\ncompose.prod.yml: by its name", unused(plan))
}

func TestNoSecretReachesTheFile(t *testing.T) {
	const secret = "DB_USER=s3cret\nPOSTGRES_DB=s3cret\n"
	linked := write(t, tracked(t, "compose.yml", database), ".env", "s3cret\n")
	require.NoError(t, os.Symlink(".env", filepath.Join(linked, ".python-version")))
	_, err := planIn(t, linked)
	require.ErrorIs(t, err, errSecretLink)

	for name, dir := range map[string]string{
		"untracked":  write(t, tracked(t, "compose.yml", database), ".env", secret),
		"changed":    write(t, tracked(t, "compose.yml", database, ".env", "DB_USER=app\n"), ".env", secret),
		"a password": tracked(t, "compose.yml", database, ".env", "DB_PASSWORD=s3cret\nDB_USER=${DB_PASSWORD}\n"),
	} {
		plan := mustIn(t, dir)
		assert.NotContains(t, plan.File()+unused(plan), "s3cret", name)
		assert.Equal(t, "postgres", plan.services[0].user, name)
		assert.Contains(t, unused(plan), "set the service's user yourself", name)
	}
}

func TestADevContainerWidensNothing(t *testing.T) {
	plan := must(t, "package.json", withDependency, "package-lock.json", "", "tools/root.sh", "# no curl\nsudo make install\n", ".devcontainer/devcontainer.json", `{
		"image": "registry.example/devcontainers/typescript-node:1-22-bookworm",
		"features": {"registry.example/features/go:1": {"version": "1.25"}, "registry.example/features/github-cli:1": {}, "registry.example/features/docker-in-docker:2": {}},
		"forwardPorts": [3000, "db:5432"],
		"containerEnv": {"APP_MODE": "dev", "API_TOKEN": "abc", "LD_PRELOAD": "x.so", "HOME": "x", "FROM_HOST": "${localEnv:AWS}"},
		"mounts": ["source=/,target=/host,type=bind"], "runArgs": ["--privileged"], "initializeCommand": "touch owned",
		"onCreateCommand": "bash tools/root.sh",
		"updateContentCommand": ["make", "a b"],
		"postCreateCommand": {"a": "npm install && npm run build", "b": "terraform init"},
	}`)
	assert.Equal(t, "nodejs=22 gh go=1.25", specs(plan))
	assert.Equal(t, map[string]string{"APP_MODE": "dev"}, plan.env)
	assert.Equal(t, []string{".: npm ci [package-lock.json package.json]", ".: make 'a b' []", ".: npm run build []"}, steps(plan))
	assert.Contains(t, plan.File(), "\n# ports = [\"3000\"]\n")
	assert.NotRegexp(t, `(?m)^(ports|mounts|allow|network) `, plan.File())
	for _, said := range []string{"docker-in-docker", "API_TOKEN, FROM_HOST, HOME, LD_PRELOAD", "initializeCommand, mounts, runArgs", "uses sudo", `"terraform"`} {
		assert.Contains(t, unused(plan), said)
	}
}

func TestADevContainersVariablesLeadToTheServices(t *testing.T) {
	plan := must(t, ".devcontainer/compose.yml", "services:\n  db:\n    image: postgres\n", ".devcontainer/devcontainer.json", `{"containerEnv": {
		"DB_HOST": "db", "DATABASE_URL": "postgresql://app:hunter2@db:5432/shop?password=hunter2", "OTHER": "postgres://app:hunter2@example.com/shop"}}`)
	assert.Equal(t, map[string]string{"DB_HOST": "localhost", "DATABASE_URL": "postgresql://app@localhost/shop"}, plan.env)
}

func TestAHugeWorkspaceFitsInTheFile(t *testing.T) {
	plan := must(t, "package.json", `{"workspaces": [`+lines(`"packages/%d", `, 5000)+`"last"]}`, "go.work", lines("use ./module-%d\n", 5000))
	assert.Equal(t, []string{"node_modules", "**/node_modules"}, plan.Private)
	assert.Len(t, plan.Setup, 2)
}

func TestTheSearchIsBounded(t *testing.T) {
	dir := write(t, t.TempDir(), "web/package.json", withDependency, "a/b/c/d/e/go.mod", "module m\n", "a/b/c/d/e/go.sum", "")
	for i := range maxFolders {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "examples", strconv.Itoa(i)), 0o755))
	}
	for i := range maxProjects {
		write(t, dir, fmt.Sprintf("z/%02d/requirements.txt", i), "")
	}
	plan := mustIn(t, dir)
	assert.Len(t, plan.Setup, maxProjects)
	assert.Equal(t, "z/11/requirements.txt: init sets up 12 projects at most\n", unused(plan))
}

// Whatever a project holds, boxbuild accepts the file, and it has no setting that widens access.
func FuzzRead(f *testing.F) {
	for _, s := range samples {
		f.Add(s.file, s.content)
	}
	f.Add("compose.yml", database)
	f.Add("a\"\n\x7f/package.json", `{"workspaces": ["a\"\n", ".git/*", "~/x"]}`)
	f.Fuzz(func(t *testing.T, name, content string) {
		dir := t.TempDir()
		if !filepath.IsLocal(name) || os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755) != nil || os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644) != nil {
			return
		}
		if plan, err := planIn(t, dir); err == nil {
			require.NotRegexp(t, `(?m)^(ports|mounts|allow|network|env-file|\[secrets)`, plan.File())
		}
	})
}

func TestDjangoNeedsNoManifestBesideItsRequirements(t *testing.T) {
	plan := must(t, "manage.py", "", "requirements/base.txt", "django\n")
	assert.Equal(t, []string{".: setup.sh project [requirements/*.txt]"}, steps(plan))
}

func TestAMembersEnginesCountWhereTheManagerChecksThem(t *testing.T) {
	files := []string{"package.json", `{"workspaces": ["libs/*"]}`, "libs/a/package.json", engines("20.x"), "libs/b/package.json", "{}"}
	assert.Equal(t, "nodejs=20 npm:yarn@1", specs(must(t, append(files, "yarn.lock", "")...)))
	assert.Equal(t, "nodejs=26", specs(must(t, files...)))
}

func TestALinkOrAFileIsNeverMadePrivate(t *testing.T) {
	dir := write(t, t.TempDir(), "requirements.txt", "", ".venv", "my-venv\n", "Cargo.toml", "", "package.json", `{"workspaces": ["linked"]}`, "real/package.json", "{}")
	require.NoError(t, os.Symlink("/elsewhere", filepath.Join(dir, "target")))
	require.NoError(t, os.Symlink("real", filepath.Join(dir, "linked")))
	plan := mustIn(t, dir)
	assert.Equal(t, []string{"node_modules"}, plan.Private)
	assert.Contains(t, unused(plan), ".venv: it is a link or a file")
}

func TestADevContainersCommandLeavesYourFilesAndKeysAlone(t *testing.T) {
	for command, reason := range map[string]string{
		"cp config.example.yml config.yml": "may replace a file",
		"echo debug >config.yml":           "may replace a file",
		"make && ln -sf a b":               "may replace a file",
		"bash .devcontainer/copy.sh":       "may replace a file",
		"mkdir data":                       "fails the second time",
		"touch .env":                       "names .env",
		"make TOKEN=ghp_" + strings.Repeat("a1B2c3", 6) + " all": "holds a key",
	} {
		plan := must(t, ".devcontainer/copy.sh", "cp a b\n", ".devcontainer.json", `{"postCreateCommand": "`+command+`"}`)
		assert.Empty(t, plan.Setup, command)
		assert.Contains(t, unused(plan), reason, command)
		assert.NotContains(t, unused(plan), "ghp_")
	}
	const harmless = "mkdir -p data && cp -n a b && make >/dev/null 2>&1"
	assert.Equal(t, []string{".: " + harmless + " []"}, steps(must(t, ".devcontainer.json", `{"postCreateCommand": "`+harmless+`"}`)))
}
