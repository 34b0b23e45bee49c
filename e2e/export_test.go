package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// pushConfig pushes an image without files, which is all that an export reads. It returns its name.
func pushConfig(t *testing.T, registry *daemons.Registry, repository string, config v1.Config) string {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: config})
	require.NoError(t, err)
	tag, err := name.NewTag(registry.Host + "/" + repository + ":1")
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: registry.User, Password: registry.Password})))
	return tag.String()
}

// An exportTeam has a box and a gateway in a registry, and a real API server. Neither image has files.
type exportTeam struct {
	serviceTeam
	registry     *daemons.Registry
	cluster      *daemons.Cluster
	box, gateway string
}

func newExportTeam(t *testing.T, file func(*daemons.Registry) string) exportTeam {
	p := exportTeam{registry: daemons.StartRegistry(t), cluster: daemons.StartCluster(t)}
	p.serviceTeam = newServiceTeam(t, file(p.registry))
	p.pushImages()
	p.must("pins", "update")
	return p
}

func (p *exportTeam) pushImages() {
	t := p.t
	inspected, err := runEngine(t).ImageInspect(t.Context(), testbox.Image(t))
	require.NoError(t, err)
	p.box = pushConfig(t, p.registry, "box", v1.Config{Labels: inspected.Config.Labels, Entrypoint: inspected.Config.Entrypoint})
	p.gateway = pushConfig(t, p.registry, "gateway", v1.Config{Labels: map[string]string{"boxbuild.gateway": "1"}})
	p.env = append(p.env, "DOCKER_CONFIG="+p.registry.DockerConfig)
}

func (p exportTeam) args(verb string, flags ...string) []string {
	return append([]string{"export", verb, "--image", p.box, "--gateway-image", p.gateway}, flags...)
}

func (p exportTeam) apply(manifests string, flags ...string) testbox.Outcome {
	cmd := p.cluster.Kubectl(append([]string{"apply", "--validate=strict", "--warnings-as-errors", "-f", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(manifests)
	return testbox.Run(p.t, cmd)
}

// export applies what it returns.
func (p exportTeam) export(verb string, flags ...string) string {
	manifests := p.must(p.args(verb, flags...)...)
	out := p.apply(manifests)
	require.Zero(p.t, out.Code, out.Stderr)
	return manifests
}

func (p exportTeam) get(object, path string) string {
	return testbox.Must(p.t, p.cluster.Kubectl("get", object, "-o", "jsonpath="+path))
}

func (p exportTeam) secret(name string) map[string]string {
	var encoded map[string][]byte
	require.NoError(p.t, json.Unmarshal([]byte(cmp.Or(p.get("secret/"+name, "{.data}"), "{}")), &encoded))
	values := map[string]string{}
	for key, value := range encoded {
		values[key] = string(value)
	}
	return values
}

func TestARestrictedClusterAdmitsTheExport(t *testing.T) {
	t.Parallel()
	var search string
	p := newExportTeam(t, func(registry *daemons.Registry) string {
		search = pushConfig(t, registry, "search", v1.Config{Volumes: map[string]struct{}{"/data": {}}})
		return `[run]
memory = "2g"
ports = ["0.0.0.0:8000:8000"]
private = ["~/.cargo"]
env-file = ".env.box"
[secrets.GH_TOKEN]
hosts = ["api.example.com"]
[services]
my_db.preset = "postgres"
search = { image = "` + search + `", port = 7700 }`
	})
	p.write(".env", "export OPENCODE_API_KEY=\"real-key\"\r\nGH_TOKEN='real-long-token' # mine\nAWS_SECRET_ACCESS_KEY=real-other\n")
	p.write(".env.box", "DATABASE=real-database\n")
	p.env = append(p.env, "OPENCODE_API_KEY=", "OF_HOST=real-host", "PIP_INDEX_URL=https://me:real-password@index.example/real-path/simple", "NPM_CONFIG_REGISTRY=https://npm.example/real-path")
	flags := []string{"--name", "shop", "-e", "OF_HOST", "-e", "TEXT=real-text\n- x: \x1b", "-e", "COPY=with real-long-token"}

	t.Run("no value is written", func(t *testing.T) {
		manifests := p.export("kubernetes", append(flags, "--allow", "GET example.com", "--max-tokens", "500")...)
		assert.NotRegexp(t, "real-|\x1b", manifests)
		weakened := p.apply(strings.NewReplacer("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "shop", "weak").Replace(manifests), "--dry-run=server")
		require.Contains(t, weakened.Stderr, "violates PodSecurity", "the cluster does enforce the level")

		const box = ".spec.containers[0]"
		assert.Regexp(t, `^`+p.box+`@sha256:\w+ 2Gi true$`, p.get("pod/shop", "{"+box+".image} {"+box+".resources.limits.memory} {"+box+".securityContext.readOnlyRootFilesystem}"))
		assert.Regexp(t, `^`+p.gateway+`@sha256:\w+ shop-keys$`, p.get("pod/shop-gateway", "{"+box+".image} {.spec.volumes[*].secret.secretName}"))
		assert.Subset(t, strings.Fields(p.get("pod/shop", "{"+box+".env[*].valueFrom.secretKeyRef.key}")), []string{"COPY", "DATABASE", "OF_HOST", "TEXT", "PIP_INDEX_URL"})
		assert.NotContains(t, p.get("pod/shop", "{.spec}"), `"shop-keys"`)
		assert.Equal(t, "check-policy", p.get("pod/shop", "{.spec.initContainers[0].name}"))
		assert.Equal(t, "10Gi", p.get("pvc/shop-state", "{.spec.resources.requests.storage}"))
		assert.Equal(t, `["Ingress","Egress"]boxbuild-gateway 31282`,
			p.get("networkpolicy/shop", `{.spec.policyTypes}{.spec.egress}{.spec.ingress[*].from[*].podSelector.matchLabels.app\.kubernetes\.io/name} {.spec.ingress[*].ports[*].port}`))
		assert.Regexp(t, `GET example.com.*"maxTokens":500`, p.get("configmap/shop.gateway", `{.data.gateway\.json}`))
		assert.Equal(t, "8000 boxbuild-gateway", p.get("service/ports-shop", `{.spec.ports[*].port} {.spec.selector.app\.kubernetes\.io/name}`))
	})

	t.Run("the Secrets have what a run would, and no more", func(t *testing.T) {
		p.export("secret", flags...)
		keys := p.secret("shop-keys")
		assert.Contains(t, keys["logins.json"], base64.StdEncoding.EncodeToString([]byte("me:real-password")))
		assert.Equal(t, []string{"real-key", "real-long-token"}, []string{keys["OPENCODE_API_KEY"], keys["GH_TOKEN"]})
		assert.NotContains(t, fmt.Sprint(keys), "real-other")
		assert.Contains(t, keys["sources.json"], "https://index.example/real-path/simple")
		assert.Equal(t, map[string]string{
			"COPY": "with boxbuild-placeholder-for-GH_TOKEN-kept-outside", "DATABASE": "real-database", "OF_HOST": "real-host", "TEXT": "real-text\n- x: \x1b",
			"PIP_INDEX_URL": "https://index.example/real-path/simple", ".npmrc": "registry=https://npm.example/real-path/\n",
			"COREPACK_NPM_REGISTRY": "https://npm.example/real-path", contract.EnvNPMRegistry: "https://npm.example/real-path",
		}, p.secret("shop-keys-env"))
		assert.Contains(t, p.fails(2, p.args("secret", "-e", "UNSET", "--secret", "OTHER=example.com")...), "OTHER, UNSET")
	})

	t.Run("the Pod stays as it is for another entry, terminal or time zone", func(t *testing.T) {
		p.export("kubernetes", "--name", "again")
		other := p
		other.env = append(slices.Clip(p.env), "TERM=other", "NO_COLOR=1", "TZ=Asia/Tokyo", contract.EnvGitName+"=Other $(HOME)")
		other.export("kubernetes", "--name", "again", "--allow", "192.0.2.7:5432")
		assert.Equal(t, "1 Other $(HOME)", p.get("configmap/again.env", "{.data.NODE_USE_ENV_PROXY} {.data."+contract.EnvGitName+"}"))
		assert.Equal(t, "Asia/Tokyo", p.get("configmap/again.env", "{.data.TZ}"))
		assert.Equal(t, "again.env", p.get("pod/again", "{.spec.containers[0].envFrom[*].configMapRef.name}"))
	})

	t.Run("each kind of box", func(t *testing.T) {
		// Only the cluster need have these values.
		p.export("kubernetes", "--clone", "9"+strings.Repeat("x", 54), "-e", "UNSET", "--secret", "OTHER=example.com", "--secret", "shared", "echo", "$(HOME)")
		assert.Contains(t, p.get("pod/9"+strings.Repeat("x", 54), "{.spec.containers[0].args}"), `"$$(HOME)"`)
		p.export("kubernetes", "--name", "open", "--network", "open")
		assert.Equal(t, "[{}]", p.get("networkpolicy/open", "{.spec.egress}"))
		p.export("kubernetes", "--name", "closed", "--network", "none", "-p", "none", "pytest", "-q")
		assert.Empty(t, p.get("pod/closed-gateway", "{.spec.volumes[*].secret}"), "it is there only for the check")
	})

	t.Run("a restriction is lost only by name", func(t *testing.T) {
		assert.Contains(t, p.fails(2, p.args("kubernetes", "--pids-limit", "200", "--accept", "unenforced-policy")...), "--accept pids")
		assert.Contains(t, p.fails(2, p.args("kubernetes", "--accept", "all")...), "pids, unenforced-policy")
		assert.Contains(t, p.must(p.args("kubernetes", "--pids-limit", "200", "--accept", "pids")...), "check-policy")
		assert.NotContains(t, p.must(p.args("kubernetes", "--accept", "unenforced-policy")...), "check-policy")
	})

	t.Run("refusals", func(t *testing.T) {
		assert.Contains(t, p.fails(1, "export", "kubernetes", "--image", p.registry.Host+"/box:2"), "push it")
		assert.Contains(t, p.fails(1, "export", "kubernetes", "--image", p.box), "image --push")
		assert.Contains(t, p.fails(2, "export", "kubernetes", "--image", search), "is not a box")
		assert.Contains(t, p.fails(2, p.args("kubernetes", "--gateway-image", p.box)...), "is not a gateway")
		assert.Contains(t, p.fails(2, p.args("kubernetes", "--user", "0")...), "admits no root")
		assert.Contains(t, p.fails(2, p.args("kubernetes", "--name", "Shop")...), "--name")
		assert.Contains(t, p.fails(2, p.args("kubernetes", "--provider", "ollama")...), "loopback")
		assert.Contains(t, p.fails(2, p.args("kubernetes", "curl", "-u", "me:real-long-token")...), "the command has the value of GH_TOKEN")
	})
}

func TestAnExportReplacesNoDevcontainerOfTheUsers(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, "")
	p.env = append(p.env, "OPENCODE_API_KEY=real-secret", "BOXBUILD_IMAGE="+testbox.Image(t))
	require.NoError(t, os.Mkdir(filepath.Join(p.dir, ".devcontainer"), 0o755))
	p.write(".devcontainer/devcontainer.json", "{}")
	assert.Contains(t, p.fails(1, "export", "devcontainer"), "is not boxbuild's")
	assert.Equal(t, "{}", p.read(".devcontainer/devcontainer.json"))
	for range 2 {
		p.must("export", "devcontainer", "-o", ".devcontainer/boxbuild")
	}
	compose := p.read(".devcontainer/boxbuild/boxbuild.compose.yaml")
	assert.Contains(t, compose, "no-new-privileges")
	assert.NotContains(t, compose, "real-secret")
}

func TestAnEditorRunsNothingThatABoxOrAnUnapprovedFileChose(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, "")
	p.env = append(p.env, "BOXBUILD_IMAGE="+testbox.Image(t), "BOXBUILD_NETWORK=none")
	export := []string{"export", "devcontainer"}
	require.NoError(t, os.Symlink(testbox.Binary(t), filepath.Join(p.dir, "boxbuild")))
	inside := p.command(export...)
	inside.Args[0] = "./boxbuild"
	assert.Contains(t, testbox.Run(t, inside).Stderr, "the box could replace it")
	assert.Contains(t, p.fails(2, append(export, "--harness", "https://me:pw@git.example/a")...), "--harness has a login")
	assert.NoDirExists(t, filepath.Join(p.dir, ".devcontainer"))

	refused := p.fails(2, append(export, "-e", "GIVEN=the-value")...)
	assert.Contains(t, refused, "pass -e GIVEN")
	assert.NotContains(t, refused, "the-value")
	p.env = append(p.env, "GIVEN=the-value")
	p.must(append(export, "-e", "GIVEN")...)
	start := startCommand(p)
	record, err := os.ReadFile(start[len(start)-1])
	require.NoError(t, err)
	assert.Contains(t, string(record), "--env=GIVEN")
	assert.NotRegexp(t, "the-value|BOXBUILD_TRUST", string(record)+p.read(".devcontainer/boxbuild.compose.yaml"))

	p.write("boxbuild.toml", `run.network = "open"`)
	p.env = append(p.env, "BOXBUILD_TRUST=0")
	assert.Contains(t, p.fails(1, start...), "boxbuild trust")
	require.NoError(t, os.Remove(start[len(start)-1]))
	assert.Contains(t, p.fails(1, start...), "run 'boxbuild export devcontainer' again")
}
