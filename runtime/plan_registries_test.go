package runtime

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
)

func (in *planInput) withRegistry(kind gateway.SourceKind, address string) *planInput {
	registry, _ := sources.NewRegistry(address, "")
	in.facts.Registries.Sources = append(in.facts.Registries.Sources, toolchain.NewSource(kind, registry))
	return in
}

func sourceURLs(made *plan.Plan) []string {
	return convertSlice(made.Network.Sources, func(s gateway.Source) string { return s.URL })
}

func TestAnOpenBoxsGatewayServesOnlyWhatTheBoxCannot(t *testing.T) {
	const index, proxy = "https://index.example/simple", "http://proxy.example:3128"
	for name, c := range map[string]struct {
		index, proxy, pipProxy string
		served                 bool
		boxProxy, boxPipProxy  string
	}{
		"nothing to hide":         {index: index, proxy: proxy, pipProxy: proxy, boxProxy: proxy, boxPipProxy: proxy},
		"a login":                 {index: "https://me:s3cret@index.example/simple", served: true},
		"a login behind a proxy":  {index: "https://me:s3cret@index.example/simple", proxy: proxy, served: true, boxProxy: gateway.ProxyURL},
		"a login at an address":   {index: "https://me:s3cret@10.0.0.5/simple", served: true, boxProxy: gateway.ProxyURL},
		"an index on loopback":    {index: "http://127.0.0.1:3141/simple", served: true},
		"a proxy with a login":    {index: index, proxy: "me:s3cret@proxy.example:3128", boxProxy: gateway.ProxyURL},
		"a proxy on loopback":     {index: index, proxy: "localhost:3128", boxProxy: gateway.ProxyURL},
		"pip's proxy has a login": {index: index, pipProxy: "http://me:s3cret@proxy.example", served: true, boxProxy: gateway.ProxyURL},
	} {
		in := newPlanInput(plan.Run).withRegistry(gateway.SourcePython, c.index)
		in.spec.Network.Mode, in.spec.company, in.facts.Registries.PipProxy = NetworkOpen, hostenv.Company{"HTTPS_PROXY": c.proxy}, c.pipProxy
		made, payload := in.plan(t)
		env := gateway.Env(payload.Env)
		assert.Equal(t, c.served, len(made.Network.Sources) > 0, name)
		assert.Equal(t, c.boxProxy == gateway.ProxyURL, made.Network.Proxy, name)
		assert.Equal(t, []string{c.boxProxy, c.boxPipProxy}, []string{env.Get("https_proxy"), env.Get("PIP_PROXY")}, name)
		assert.NotContains(t, strings.Join(env, " ")+made.Encode(), "s3cret", name)
	}
}

func TestALoginOverPlainHTTPIsLeftOutWithOneWarning(t *testing.T) {
	in := newPlanInput(plan.Run).withRegistry(gateway.SourcePython, "http://me:a@index.example/one").
		withRegistry(gateway.SourcePython, "http://me:a@index.example/two").withRegistry(gateway.SourceNPM, "http://me:b@localhost:4873")
	in.spec.Network.Mode = NetworkAllowlist
	made, payload := in.plan(t)
	assert.Len(t, made.Network.Sources, 3)
	assert.Equal(t, []web.Credential{{Prefix: "http://localhost:4873", Authorization: web.Basic("me", "b")}}, payload.Credentials.Logins)
	require.Len(t, payload.Warnings, 1)
	assert.Contains(t, warningsOf(payload)[0], "the login for http://index.example is not sent")
}

func TestTheUsersAndTheImagesVariablesWinOverTheHosts(t *testing.T) {
	in := newPlanInput(plan.Run)
	in.facts.Registries.Env = map[string]string{"GOPROXY": "host", "PIP_INDEX_URL": "host", "PIP_EXTRA_INDEX_URL": "host"}
	in.spec.Env, in.facts.Image.Env = map[string]string{"PIP_EXTRA_INDEX_URL": ""}, []string{"GOPROXY=team"}
	_, payload := in.plan(t)
	env := gateway.Env(payload.Env)
	assert.Equal(t, []string{"", "host", ""}, []string{env.Get("GOPROXY"), env.Get("PIP_INDEX_URL"), env.Get("PIP_EXTRA_INDEX_URL")})
}

// onThisHost gathers the registries as a run does.
func (in *planInput) onThisHost(t *testing.T) *planInput {
	var err error
	in.spec.Network.Mode, in.facts.Image.Agent.InstallsFromNPM = NetworkAllowlist, false
	in.facts.Registries, err = registriesOf(in.spec, in.req, in.facts.Image, in.facts.Files.Folders)
	require.NoError(t, err)
	return in
}

func TestPythonIndexesReplaceTheHosts(t *testing.T) {
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("PIP_INDEX_URL", "https://host.example/simple")
	in := newPlanInput(plan.Run)
	in.spec.Network.PythonIndexes = []string{"https://me:s3cret@chosen.example/simple/"}
	made, payload := in.onThisHost(t).plan(t)
	assert.Equal(t, []string{"https://chosen.example/simple"}, sourceURLs(made))
	assert.Equal(t, web.Basic("me", "s3cret"), payload.Credentials.Logins[0].Authorization)
	assert.Empty(t, gateway.Env(payload.Env).Get("PIP_INDEX_URL"))

	in.spec.Network.PythonIndexes = []string{}
	made, _ = in.onThisHost(t).plan(t)
	assert.Empty(t, made.Network.Sources)

	in.spec.Network.PythonIndexes = []string{"me:s3cret@chosen.example"}
	_, err := registriesOf(in.spec, in.req, in.facts.Image, nil)
	require.ErrorIs(t, err, ErrInvalid)
	assert.Regexp(t, `Network.PythonIndexes .*"chosen.example" is not`, err.Error())
}

func TestNothingThatABoxWritesIsAdmitted(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PIP_INDEX_URL", "https://host.example/simple")
	t.Setenv("PIP_EXTRA_INDEX_URL", "")
	t.Setenv("PIP_CONFIG_FILE", filepath.Join(dir, "pip.conf"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pip.conf"), []byte("[global]\nextra-index-url = https://box.example\n"), 0o644))
	in := newPlanInput(plan.Run)
	in.req.Folders, in.spec.Env = mounts.Folders{{Source: dir}}, map[string]string{"PIP_INDEX_URL": "https://env-file.example"}
	made, payload := in.onThisHost(t).plan(t)
	assert.Equal(t, []string{"https://host.example/simple"}, sourceURLs(made))
	assert.Contains(t, strings.Join(warningsOf(payload), "\n"), "pip.conf are not used")
}
