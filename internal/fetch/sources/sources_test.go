package sources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/git-pkgs/purl"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

type table = map[string]string

// host makes a machine whose home is /home. "$ROOT" in a variable is its root.
func host(t *testing.T, files, env table) machine {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return machine{root: root, goos: "linux", getenv: func(name string) string {
		if name == "HOME" {
			return filepath.Join(root, "home")
		}
		return strings.ReplaceAll(env[name], "$ROOT", root)
	}}
}

func found(t *testing.T, files, env table) Sources {
	s, err := host(t, files, env).find()
	require.NoError(t, err)
	return s
}

const (
	liveDebian   = "https://cloudfront.debian.net/debian"
	liveSecurity = "https://cloudfront.debian.net/debian-security"

	debianSources = "\ufeffTypes: deb deb-src\r\n# a comment\r\nURIs: http://mirror.example/debian/\r\nSuites: trixie\r\n trixie-updates\r\nComponents: main contrib\r\n" +
		"Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg\r\n\r\n" +
		"types: deb\nuris: http://mirror.example/security\nsuites: trixie-security\ncomponents: main\n\n" +
		"Types: deb\nURIs: http://off.example/debian\nSuites: trixie\nComponents: main\nEnabled: no"
	vendors = `deb [arch=amd64 signed-by=/etc/apt/keyrings/vendor.gpg] https://vendor.example trixie main
deb https://containers.example/debian trixie stable
deb https://database.example/apt trixie-db main
deb https://browser.example/deb stable main
deb https://ppa.example/team/ubuntu noble main
deb-src http://source.example/debian trixie main
# deb http://commented.example/debian trixie main
deb cdrom:[Debian GNU/Linux 13]/ trixie main
`
)

func TestDefaults(t *testing.T) {
	s := found(t, nil, nil)
	assert.Equal(t, Index{URL: purl.DefaultRegistry("pypi") + "/simple", Extra: []string{}, TrustedHosts: []string{}}, s.PyPI)
	assert.Equal(t, Index{URL: purl.DefaultRegistry("npm")}, s.NPM)
	const at = "20261201T000000Z"
	assert.Equal(t, []string{liveDebian, "https://snapshot.debian.org/archive/debian/" + at}, s.Apt.Roots(pins.Debian, at))
	assert.Equal(t, []string{liveSecurity, "https://snapshot.debian.org/archive/debian-security/" + at}, s.Apt.Roots(pins.DebianSecurity, at))
	assert.Equal(t, []string{"https://snapshot.ubuntu.com/ubuntu/" + at}, s.Apt.Roots(pins.Ubuntu, at))
	assert.Equal(t, map[string]int{"snapshot.debian.org": 4, "snapshot.ubuntu.com": 4}, s.WebOptions().HostLimits)
}

func TestAptMirrors(t *testing.T) {
	type mirrors = map[pins.Archive][]string
	for name, c := range map[string]struct {
		files, env table
		want       mirrors
	}{
		"deb822 among vendors": {
			files: table{"etc/apt/sources.list": vendors, "etc/apt/sources.list.d/debian.sources": debianSources, "etc/apt/sources.list.d/old.list.save": "deb http://old.example/debian trixie main"},
			want:  mirrors{pins.Debian: {"http://mirror.example/debian"}, pins.DebianSecurity: {"http://mirror.example/security"}},
		},
		"a lookalike comes last": {
			files: table{"etc/apt/sources.list": "deb http://vendor.example bookworm main\ndeb [ arch=amd64 ] http://mirror.example/debian bookworm-updates main # why\n"},
			want:  mirrors{pins.Debian: {"http://mirror.example/debian", "http://vendor.example"}, pins.DebianSecurity: {liveSecurity}},
		},
		"an Ubuntu runner with a mirror list": {
			files: table{
				"etc/apt/sources.list.d/ubuntu.sources": "Types: deb\nURIs: mirror+file:/etc/apt/mirrors.txt\nSuites: noble noble-security\nComponents: main\n",
				"etc/apt/mirrors.txt":                   "# best first\nhttp://near.example/ubuntu/\tpriority:1\nhttp://far.example/ubuntu/\n",
			},
			want: mirrors{pins.Ubuntu: {"http://near.example/ubuntu", "http://far.example/ubuntu"}, pins.Debian: {liveDebian}, pins.DebianSecurity: {liveSecurity}},
		},
		"a lookalike alone does not displace the default": {
			files: table{"etc/apt/sources.list.d/tool.list": "deb https://tool.example/debian/ stable main\n"},
			want:  mirrors{pins.Debian: {"https://tool.example/debian", liveDebian}, pins.DebianSecurity: {liveSecurity}},
		},
		"a host that is held at a snapshot": {
			files: table{"etc/apt/sources.list": "deb http://snapshot.debian.org/archive/debian/20250520T000000Z trixie-updates main\n"},
			want:  mirrors{pins.Debian: {liveDebian}, pins.DebianSecurity: {liveSecurity}},
		},
		"a setting wins": {
			files: table{"etc/apt/sources.list.d/debian.sources": debianSources},
			env:   table{"BOXBUILD_APT_MIRROR": "https://company.example/apt/"},
			want: mirrors{
				pins.Debian: {"https://company.example/apt"}, pins.Ubuntu: {"https://company.example/apt"},
				pins.DebianSecurity: {"http://mirror.example/security"},
			},
		},
	} {
		assert.Equal(t, c.want, found(t, c.files, c.env).Apt.Mirrors, name)
	}
}

func TestSnapshotSetting(t *testing.T) {
	assert.Equal(t, []string{liveDebian}, found(t, nil, table{"BOXBUILD_APT_SNAPSHOT": "off"}).Apt.Roots(pins.Debian, "T"))
	s := found(t, nil, table{"BOXBUILD_APT_SNAPSHOT": "http://old.example:81/", "BOXBUILD_APT_MIRROR": "http://new.example"})
	assert.Equal(t, []string{"http://new.example", "http://old.example:81/debian/T"}, s.Apt.Roots(pins.Debian, "T"))
	assert.Equal(t, map[string]int{"old.example:81": 4}, s.WebOptions().HostLimits)
}

func TestPipOrder(t *testing.T) {
	conf := func(name string) string { return "[global]\nindex-url = https://" + name + ".example/simple/\n" }
	files := table{"explicit.conf": conf("explicit")}
	for _, place := range []struct{ file, name string }{
		{"etc/xdg/pip/pip.conf", "xdg"}, {"etc/pip.conf", "system"}, {"home/.pip/pip.conf", "legacy"}, {"home/.config/pip/pip.conf", "user"},
	} {
		files[place.file] = conf(place.name)
		index := found(t, files, nil).PyPI
		assert.Equal(t, "https://"+place.name+".example/simple", index.URL)
		assert.True(t, strings.HasSuffix(index.From, place.file), index.From)
	}
	assert.Equal(t, "https://explicit.example/simple", found(t, files, table{"PIP_CONFIG_FILE": "$ROOT/explicit.conf"}).PyPI.URL)
	assert.Empty(t, found(t, files, table{"PIP_CONFIG_FILE": os.DevNull}).PyPI.From)
	assert.Equal(t, "https://env.example", found(t, files, table{"PIP_INDEX_URL": "https://env.example"}).PyPI.URL)

	files["home/Library/Application Support/pip/pip.conf"] = conf("mac")
	mac := host(t, files, nil)
	mac.goos = "darwin"
	index, _, err := mac.pip()
	require.NoError(t, err)
	assert.Equal(t, "https://mac.example/simple", index.URL)
}

const pipConf = "\ufeff[install]\r\nIndex_URL:\r\n  https://install.example\r\n[global]\r\n; why\r\nindex-url=https://global.example\r\n" +
	"extra-index-url = https://a.example\r\n\thttps://b.example\r\ntrusted-host = a.example b.example\r\ncert = /ca.pem\r\n"

func TestPipSyntax(t *testing.T) {
	s := found(t, table{"etc/pip.conf": pipConf}, nil)
	s.PyPI.From = ""
	assert.Equal(t, Index{
		URL: "https://install.example", CAFile: "/ca.pem",
		Extra: []string{"https://a.example", "https://b.example"}, TrustedHosts: []string{"a.example", "b.example"},
	}, s.PyPI)
	assert.Equal(t, []string{"/ca.pem"}, s.WebOptions().CAFiles)
}

const (
	npmrc = `registry = "https://npm.example/repo/"
@scope:registry=https://scoped.example
; why
//npm.example/repo/:_authToken=${TOKEN} # from the vault
//npm.example/old/:username=me
//npm.example/old/:_password="cHc="
//elsewhere.example/:_authToken=other
`
	netrc = "machine other.example login a password b\nmachine pip.example\n  login me\n  password \"pw\"\ndefault login anyone password anything\n"
)

func TestCredentials(t *testing.T) {
	s := found(t, table{
		"etc/apt/auth.conf.d/company.conf": "# why\nmachine apt.example/debian login me password pw\nmachine http://plain.example login you password machine",
		"home/.netrc":                      netrc,
		"home/.npmrc":                      npmrc,
	}, table{"PIP_INDEX_URL": "https://pip.example/simple", "TOKEN": "t0ken"})
	assert.Equal(t, "https://npm.example/repo", s.NPM.URL)
	assert.Equal(t, []web.Credential{
		{Prefix: "https://other.example", Authorization: web.Basic("a", "b")},
		{Prefix: "https://pip.example", Authorization: web.Basic("me", "pw")},
		{Prefix: "https://apt.example/debian", Authorization: web.Basic("me", "pw")},
		{Prefix: "http://plain.example", Authorization: web.Basic("you", "machine")},
		{Prefix: "https://pip.example", Authorization: web.Basic("me", "pw")},
		{Prefix: "https://npm.example/old/", Authorization: web.Basic("me", "pw")},
		{Prefix: "https://npm.example/repo/", Authorization: "Bearer t0ken"},
	}, s.Credentials)

	s = found(t, table{"home/.npmrc": npmrc}, table{"npm_config_registry": "https://env.example"})
	assert.Equal(t, "https://env.example", s.NPM.URL)
	assert.Empty(t, s.Credentials)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, name := range []string{"BOXBUILD_APT_MIRROR", "BOXBUILD_APT_SECURITY_MIRROR", "BOXBUILD_APT_SNAPSHOT", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY"} {
		_, err := host(t, nil, table{name: "me:secret@mirror.example/x"}).find()
		require.ErrorContains(t, err, name)
		assert.NotContains(t, err.Error(), "secret")
	}
	_, err := host(t, table{"home/.npmrc": strings.Repeat("#", maxConfigSize+1)}, nil).find()
	assert.ErrorContains(t, err, ".npmrc is over the limit")
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{debianSources, vendors, pipConf, npmrc, netrc, "deb [", " x\n", "=\n["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, entry := range append(parseOneLine(content), parseDeb822(content)...) {
			entry.archive()
			assert.NotEmpty(t, entry.uri)
			assert.Contains(t, content, entry.uri)
		}
		for _, login := range parseNetrc(content) {
			assert.Contains(t, content, login.password)
		}
		for key := range parsePipConf(content) {
			assert.Contains(t, key, ".")
		}
		for _, value := range parseNpmrc(content, func(string) string { return "" }) {
			assert.NotContains(t, value, "\n")
		}
	})
}

func TestAScopeHasItsOwnRegistryAndLogin(t *testing.T) {
	s := found(t, table{"home/.npmrc": "@team:registry=https://team.example/npm/\n@two:registry=https://team.example/two\n//team.example/npm/:_authToken=a\n//other.example/:_authToken=b\n_authToken=c\n"}, nil)
	assert.Equal(t, map[string]string{"@team": "https://team.example/npm", "@two": "https://team.example/two"}, s.NPM.Scopes)
	assert.Equal(t, []web.Credential{{Prefix: "https://team.example/npm/", Authorization: "Bearer a"}}, s.Credentials)
}
