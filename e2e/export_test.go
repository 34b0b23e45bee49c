package e2e

import (
	"os"
	"path/filepath"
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

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// pushConfig pushes an image without files, which is all that an export reads. It returns its name and digest.
func pushConfig(t *testing.T, registry *daemons.Registry, repository string, config v1.Config) (ref, digest string) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: config})
	require.NoError(t, err)
	tag, err := name.NewTag(registry.Host + "/" + repository + ":1")
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: registry.User, Password: registry.Password})))
	hash, err := image.Digest()
	require.NoError(t, err)
	return tag.String(), hash.String()
}

func TestARestrictedClusterAdmitsTheExport(t *testing.T) {
	t.Parallel()
	registry, cluster := daemons.StartRegistry(t), daemons.StartCluster(t)
	inspected, err := runEngine(t).ImageInspect(t.Context(), testbox.Image(t))
	require.NoError(t, err)
	box, digest := pushConfig(t, registry, "box", v1.Config{Labels: inspected.Config.Labels})
	search, _ := pushConfig(t, registry, "search", v1.Config{Volumes: map[string]struct{}{"/data": {}}})
	p := newServiceTeam(t, `[run]
memory = "2g"
ports = ["0.0.0.0:8000:8000"]
private = ["~/.cargo"]
[services]
my_db.preset = "postgres"
search = { image = "`+search+`", port = 7700 }`)
	p.env = append(p.env, "DOCKER_CONFIG="+registry.DockerConfig, "OPENCODE_API_KEY=real-secret", "TOKEN=real-secret")
	p.must("pins", "update")
	export := func(flags ...string) string {
		return p.must(append([]string{"export", "kubernetes", "--image", box, "-e", "TOKEN", "-e", "TEXT=$(HOME) no\n- x: \x1b"}, flags...)...)
	}
	apply := func(manifests string, flags ...string) testbox.Outcome {
		cmd := cluster.Kubectl(append([]string{"apply", "--validate=strict", "--warnings-as-errors", "-f", "-"}, flags...)...)
		cmd.Stdin = strings.NewReader(manifests)
		return testbox.Run(t, cmd)
	}
	get := func(object, path string) string {
		return testbox.Must(t, cluster.Kubectl("get", object, "-o", "jsonpath="+path))
	}

	open := export("--name", "open")
	assert.NotRegexp(t, "real-secret|\x1b", open)
	assert.Contains(t, open, "cannot ask for the limit of 1024 processes")
	weakened := apply(strings.ReplaceAll(open, "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"), "--dry-run=server")
	require.Contains(t, weakened.Stderr, "violates PodSecurity", "the cluster does enforce the level")
	for _, manifests := range []string{
		open, export("--name", "listed", "--network", "allowlist", "--allow", "10.1.0.0/16", "--allow", "example.com"),
		export("--name", "closed", "--network", "none", "-p", "none", "pytest", "-q"),
	} {
		out := apply(manifests)
		require.Zero(t, out.Code, "%s\n%s", out.Stderr, manifests)
	}

	const first = ".spec.containers[0]"
	assert.Equal(t, box+"@"+digest+" 2Gi true", get("pod/open", "{"+first+".image} {"+first+".resources.limits.memory} {"+first+".securityContext.readOnlyRootFilesystem}"))
	assert.Equal(t, "OPENCODE_API_KEY TOKEN", get("pod/open", "{"+first+".env[*].valueFrom.secretKeyRef.key}"))
	assert.Equal(t, "$$(HOME) no\n- x: \x1b", get("pod/open", "{"+first+`.env[?(@.name=="TEXT")].value}`))
	assert.Equal(t, "Always Always", get("pod/open", "{.spec.initContainers[*].restartPolicy}"))
	assert.Equal(t, "10Gi", get("pvc/open-state", "{.spec.resources.requests.storage}"))
	assert.Equal(t, "10.1.0.0/16", get("networkpolicy/listed", "{.spec.egress[*].to[*].ipBlock.cidr}"))
	assert.Equal(t, `["Ingress","Egress"]`, get("networkpolicy/closed", "{.spec.policyTypes}{.spec.egress}{.spec.ingress}"))

	assert.Contains(t, p.fails(1, "export", "kubernetes", "--image", registry.Host+"/box:2"), "push it")
	assert.Contains(t, p.fails(2, "export", "kubernetes", "--image", search), "is not a box")
	assert.Contains(t, p.fails(2, "export", "kubernetes", "--image", box, "--user", "0"), "admits no root")
	assert.Contains(t, p.fails(2, "export", "kubernetes", "--image", box, "--name", "Shop"), "--name")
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
