package toolchain

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
)

type table = map[string]string

var every = []string{
	contract.NPMToolchain, contract.GoToolchain, contract.RustToolchain, contract.JavaToolchain, contract.RubyToolchain,
}

// hostWith leaves a test these files in its home folder, which is "~" in a variable, and no other settings.
func hostWith(t *testing.T, files, env table) (home string) {
	home = t.TempDir()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("NPM_CONFIG_GLOBALCONFIG", os.DevNull)
	t.Setenv("UV_CONFIG_FILE", home+"/uv.toml")
	t.Setenv("GOENV", home+"/go.env")
	for name, value := range env {
		t.Setenv(name, strings.ReplaceAll(value, "~", home))
	}
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	return home
}

// loginsOf returns each source's last login by its address.
func loginsOf(r Registries) table {
	all := table{}
	for _, s := range r.Sources {
		all[s.URL] = ""
		for _, login := range s.Logins {
			all[s.URL] = login.Authorization
		}
	}
	return all
}

func TestOnlyTheImagesToolchainsGetThePublicRegistries(t *testing.T) {
	hostWith(t, nil, nil)
	r := Find(Options{})
	assert.Equal(t, []Source{{Source: gateway.Source{Kind: gateway.SourcePython, URL: public("pypi").URL + "/simple"}}}, r.Sources)

	r = Find(Options{Toolchains: every})
	assert.Len(t, r.Sources, 14)
	for _, s := range r.Sources {
		assert.Regexp(t, `^https://(\*\.)?[a-z0-9]+(\.[a-z]+)+(/|$)`, s.URL)
	}
	assert.Equal(t, table{"COREPACK_NPM_REGISTRY": public("npm").URL}, r.Env)
	assert.Empty(t, r.Warnings)
}

func TestOnlyAnAddressOfTheHostsWithAPathMayHoldAToken(t *testing.T) {
	for index, want := range map[string]bool{"": false, "https://me:pw@py.example:8443/simple/": false, "https://py.example/abc/simple": true, "https://py.example/abc": true} {
		hostWith(t, nil, table{"PIP_INDEX_URL": index})
		assert.Equal(t, want, Find(Options{Toolchains: append(every, contract.GradleToolchain)}).MayHoldToken(), index)
	}
}

var company = table{
	"pip.conf": "[global]\nindex-url = https://me:s3cret-pip@py.example/simple/\nextra-index-url = /wheels https://extra.example/simple\n",
	".netrc":   "machine extra.example login me password s3cret-extra\nmachine go.example login me password s3cret-go\nmachine other.example login me password s3cret\n",
	".npmrc": "registry=https://npm.example/all/\n//npm.example/all/:_authToken=s3cret-npm\n" +
		"@team:registry=https://npm.example/team/\n//npm.example/team/:_authToken=${TEAM_TOKEN}\n",
	"go.env": "GOPROXY=go.example/mod|file:///cache,https://me:s3cret-second@second.example,direct\nGOPRIVATE=git.example\nGOSUMDB=sums.example+key\n",
	".cargo/config.toml": "[source.crates-io]\nreplace-with = 'first'\n[source.first]\nreplace-with = 'our-mirror'\n" +
		"[registries]\nour-mirror.index = 'sparse+https://rust.example/all/index/'\nold.index = 'https://rust.example/index.git'\nfar.index = 'ssh://git@rust.example/far'\n",
	".cargo/credentials.toml": "[registry]\ntoken = 's3cret-to-publish'\n[registries.our-mirror]\ntoken = 'Bearer s3cret-cargo'\n",
	".m2/settings.xml": `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="urn:maven">
		<servers><server><id>ours</id><username>me</username><password>${env.MAVEN_PASSWORD}</password></server>
		<server><id>deploy</id><username>me</username><password>s3cret</password></server></servers>
		<mirrors><mirror><id>ours</id><mirrorOf>*, !theirs</mirrorOf><url> https://java.example/public/ </url></mirror></mirrors></settings>`,
	".bundle/config": "---\nBUNDLE_MIRROR__ALL: \"https://ruby.example/gems\"\nBUNDLE_RUBY__EXAMPLE: \"me:s3cret%40ruby\"\n",
	".gemrc":         ":verbose: true\n:sources:\n- https://me:s3cret-gem@gem.example/\n",
}

var companyEnv = table{"PIP_CONFIG_FILE": "~/pip.conf", "TEAM_TOKEN": "s3cret-team", "MAVEN_PASSWORD": "s3cret-maven"}

func TestTheHostsMirrorsReplaceThePublicRegistriesAndKeepTheirLogins(t *testing.T) {
	hostWith(t, company, companyEnv)
	r := Find(Options{Toolchains: every})
	assert.Empty(t, r.Warnings)
	assert.Equal(t, table{
		"https://py.example/simple": web.Basic("me", "s3cret-pip"), "https://extra.example/simple": web.Basic("me", "s3cret-extra"),
		"https://npm.example/all": "Bearer s3cret-npm", "https://npm.example/team": "Bearer s3cret-team",
		"https://go.example/mod": web.Basic("me", "s3cret-go"), "https://second.example": web.Basic("me", "s3cret-second"), "https://sums.example": "",
		"https://rust.example/all/index": "Bearer s3cret-cargo", "https://rust.example/index.git": "",
		"https://java.example/public": web.Basic("me", "s3cret-maven"), gradleDistributions[0].URL: "", gradleDistributions[1].URL: "",
		"https://ruby.example/gems": web.Basic("me", "s3cret@ruby"), "https://gem.example": web.Basic("me", "s3cret-gem"),
	}, loginsOf(r))
	assert.NotContains(t, fmt.Sprintf("%s %s", r.Env, r.Files), "s3cret")

	assert.Subset(t, r.Env, table{
		"PIP_INDEX_URL": "https://py.example/simple", "PIP_EXTRA_INDEX_URL": "https://extra.example/simple",
		"GOPROXY": "https://go.example/mod|https://second.example,direct", "GOPRIVATE": "git.example", "GOSUMDB": "sums.example+key",
		sources.BundlerMirrorKey(): "https://ruby.example/gems",
	})
	assert.Equal(t, "registry=https://npm.example/all/\n@team:registry=https://npm.example/team/\n", string(r.Files[contract.NPMSettings]))
	assert.Regexp(t, `(?s)sparse\+https://rust.example/all/index/.*replace-with = 'our-mirror'`, string(r.Files[contract.CargoSettings]))
	assert.Regexp(t, `(?s)java.example/public.*<blocked>true`, string(r.Files[contract.MavenSettings]))
}

func TestAStoredPlanGetsTheLoginsOfItsOwnSources(t *testing.T) {
	hostWith(t, company, companyEnv)
	planned := []gateway.Source{{Kind: gateway.SourceNPM, URL: "https://npm.example/team"}, {Kind: gateway.SourcePython, URL: "https://gone.example"}}
	assert.Equal(t, []web.Credential{{Prefix: "https://npm.example/team", Authorization: "Bearer s3cret-team"}}, Logins(planned, nil))
}

func TestUVsIndexStandsInForPips(t *testing.T) {
	hostWith(t, table{"uv.toml": "[[index]]\nurl = 'https://other.example'\n[[index]]\nurl = 'https://file.example/simple'\ndefault = true\n"}, nil)
	for _, c := range [][3]string{
		{"UV_INDEX_URL", "", "https://file.example/simple"},
		{"UV_DEFAULT_INDEX", "ours=https://me:pw@uv.example/simple", "https://uv.example/simple"},
		{"PIP_INDEX_URL", "https://pip.example/simple", "https://pip.example/simple"},
	} {
		t.Setenv(c[0], c[1])
		assert.Equal(t, c[2], Find(Options{}).Env["PIP_INDEX_URL"])
	}
}

func TestBrokenSettingsAreNamedAndAdmitNothing(t *testing.T) {
	hostWith(t, table{
		".npmrc": "registry=me:s3cret@npm.example", "go.env": "GOPROXY=ftp://me:s3cret@go.example", ".m2/settings.xml": "<settings>\n<s3cret></settings>",
		".cargo/config.toml": "[source]\ncrates-io.replace-with = 'a'\na.replace-with = 'crates-io'\n", ".bundle/config": "s3cret", "uv.toml": "s3cret",
	}, nil)
	r := Find(Options{Toolchains: every})
	assert.Empty(t, r.Sources)
	warnings := strings.Join(r.Warnings, "\n")
	assert.Regexp(t, `uv.toml.*\n.*npmrc.*\n.*go.env.*\n.*config.toml.*circle\n.*settings.xml.* line 2\n.*bundle/config`, warnings)
	assert.NotContains(t, warnings, "s3cret")
}

func TestAnEncryptedMavenPassword(t *testing.T) {
	// Maven 3.8.7 wrote these, with --encrypt-master-password and --encrypt-password.
	const master = "<master>{EOnHKpQtZJIHIoS1mn/1Sfnug/JMjSb+TfUsFu26vHs=}</master>"
	const password = "{t/Rvreo0V34HOsKeOxXXsqMetJQVE3mUuVC7k+lHJ9iW1poFbRnGrpZThDQICCf0LwRe6RHD2Ziho6eSecZaoA==}"
	login := web.Basic("me", "s3cret: long enough for two blocks")
	for _, c := range []struct{ security, password, login, warning string }{
		{master, password, login, ""},
		{master, "reset in May " + password, login, ""},
		{"<relocation>~/stick.xml</relocation>", password, login, ""},
		{"", password, "", "has no master password"},
		{"<master>" + password + "</master>", password, "", "master password .* is damaged"},
		{master, "{COQLCE6DU6GtcS5P=}", "", "does not decrypt it"},
		{master, "{[name=master,cipher=AES/GCM/NoPadding,version=4.0]AAAA}", "", "only Maven 4"},
	} {
		settings := maps.Clone(company)
		settings[".m2/settings-security.xml"], settings["stick.xml"] = "<settingsSecurity>"+c.security+"</settingsSecurity>", "<settingsSecurity>"+master+"</settingsSecurity>"
		hostWith(t, settings, table{"MAVEN_PASSWORD": c.password})
		r := Find(Options{Toolchains: []string{contract.JavaToolchain}})
		assert.Subset(t, loginsOf(r), table{"https://java.example/public": c.login})
		assert.Regexp(t, cmp.Or(c.warning, "^$"), strings.Join(r.Warnings, "\n"))
	}
}

func TestNoSettingComesFromAFolderThatTheBoxWrites(t *testing.T) {
	home := hostWith(t, table{"dotfiles/npmrc": "registry=https://box.example\n", "elsewhere/go.env": "GOPROXY=https://box.example\n"}, table{"GOENV": "~/dotfiles/out/go.env"})
	require.NoError(t, os.Symlink(home+"/dotfiles/npmrc", home+"/.npmrc"))
	require.NoError(t, os.Symlink(home+"/elsewhere", home+"/dotfiles/out"))
	assert.Contains(t, loginsOf(Find(Options{Toolchains: every})), "https://box.example")

	dotfiles, err := filepath.EvalSymlinks(home + "/dotfiles")
	require.NoError(t, err)
	r := Find(Options{Toolchains: every, Writable: []string{dotfiles}})
	assert.NotContains(t, loginsOf(r), "https://box.example")
	assert.Len(t, r.Warnings, 2)
}
