package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/runtime"
)

// newServiceTeam has records of its own, so that no other test's run removes what a killed one left.
func newServiceTeam(t *testing.T, file string) serviceTeam {
	testbox.Image(t)
	p := serviceTeam{team{t, testbox.Workspace(t)}, []string{"XDG_STATE_HOME=" + t.TempDir()}}
	p.write("boxbuild.toml", file)
	return p
}

type serviceTeam struct {
	team
	env []string
}

func (p serviceTeam) command(args ...string) *exec.Cmd {
	cmd := p.team.command(args...)
	cmd.Env = append(cmd.Env, p.env...)
	return cmd
}

func (p serviceTeam) must(args ...string) string { return testbox.Must(p.t, p.command(args...)) }

func (p serviceTeam) fails(code int, args ...string) string {
	p.t.Helper()
	out := testbox.Run(p.t, p.command(args...))
	assert.Equal(p.t, code, out.Code, out.Stderr)
	assert.Empty(p.t, out.Stdout)
	return out.Stderr
}

// build locks and builds the box, and removes a new image at the end.
func (p serviceTeam) build() {
	p.must("pins", "update")
	image, store := buildImage(p.t, p.command("image", "--json")), &images.Store{Engine: runEngine(p.t)}
	if image.Built {
		p.t.Cleanup(func() { assert.NoError(p.t, store.Remove(context.Background(), image.Ref)) })
	}
}

func serviceContainers(t *testing.T, owner string, ended bool) []container.Summary {
	list, err := runEngine(t).ContainerList(t.Context(), client.ContainerListOptions{All: ended, Filters: client.Filters{}.Add("label", "boxbuild.service.owner="+owner)})
	require.NoError(t, err)
	return list.Items
}

// outliveBoxbuild kills boxbuild, whose box then ends with its input, and waits for the services to end.
func (p serviceTeam) outliveBoxbuild(meanwhile func()) {
	cmd := p.command("run", "sh", "-c", "echo ready; cat")
	_, err := cmd.StdinPipe()
	require.NoError(p.t, err)
	startRun(p.t, cmd)
	meanwhile()
	require.NoError(p.t, cmd.Process.Kill())
	require.Error(p.t, cmd.Wait())
	require.Eventually(p.t, func() bool { return len(serviceContainers(p.t, p.dir, false)) == 0 }, 2*time.Minute, 200*time.Millisecond)
}

func TestThePresetsKeepTheirData(t *testing.T) {
	t.Parallel()
	const file = `env.DATABASE_URL = "postgresql://box@localhost/postgres"
packages.conda = ["pgvector"]
[services]
db.preset = "postgres"
cache = { preset = "redis", port = 6400 }`
	p := newServiceTeam(t, file)
	p.build()
	const psql = `psql "$DATABASE_URL" -qAtc `
	const read = psql + `'table t'; redis-cli -p 6400 get k`
	p.must("run", "--network", "none", "--user", "4321", "sh", "-ec", psql+`'create table t as select 42'; redis-cli -p 6400 set k v`)

	p.outliveBoxbuild(func() {
		assert.Regexp(t, `another box on this workspace .* --no-services`, p.fails(125, "run", "echo", "second"))
		assert.Equal(t, "second", p.must("run", "--no-services", "echo", "second"))
		assert.Contains(t, testbox.Run(t, p.command("reset", "services", "--yes")).Stderr, "still running")
	})
	assert.Contains(t, p.must("logs", "db"), "database system is shut down")
	assert.Equal(t, "42\nv", p.must("run", "--network", "allowlist", "--user", "0", "sh", "-ec", read))
	assert.NotContains(t, p.must("logs", "db"), "recovery")
	assert.Empty(t, serviceContainers(t, p.dir, true))

	// Data that exists gets a user and a database, also when they change or were dropped.
	const whoAndWhere = "select current_user, current_database(), pg_get_userbyid(datdba) from pg_database where datname = current_database()"
	const oddUser, oddDatabase = `O'Neil "$(id)" \ ü`, `a"; drop role box; -- $$ %s`
	connect := func(user, database string, commands ...string) string {
		return p.must(append([]string{"run", "env", "PGUSER=" + user, "PGDATABASE=" + database, "PGPASSWORD=any", "psql", "-h", "localhost", "-qAt", "-v", "ON_ERROR_STOP=1", "-c", whoAndWhere}, commands...)...)
	}
	p.write("boxbuild.toml", file+"\ndb.user = 'app'")
	assert.Equal(t, "app|app|app\n42", connect("app", "app", "-c", `\c postgres`, "-c", "table t", "-c", "drop database app"))
	// The workers of this index share all of maintenance_work_mem, which is more than /dev/shm holds.
	assert.Equal(t, "app|app|app", connect("app", "app", "-c", `create extension vector; set maintenance_work_mem = '512MB';
		create table v with (parallel_workers = 2) as select array[n, 1]::vector(2) e from generate_series(1, 100) n`,
		"-c", "create index on v using hnsw (e vector_l2_ops)"))
	p.write("boxbuild.toml", file+fmt.Sprintf("\ndb.user = %q\ndb.database = %q", oddUser, oddDatabase))
	assert.Equal(t, oddUser+"|"+oddDatabase+"|"+oddUser, connect(oddUser, oddDatabase, "-c", `\c app app`))
	assert.NotContains(t, p.must("logs", "db"), "ERROR")
	assert.Equal(t, "{a,ä,B,z}\n{a,B,z,ä}", p.must("run", "sh", "-ec", `for locale in de_DE.UTF-8 sv_SE.utf8; do
		createdb -h localhost -U app -T template0 --locale $locale $locale
		psql -h localhost -qAtc "select array_agg(x order by x) from unnest('{z,ä,B,a}'::text[]) x" $locale
	done`))
	p.write("boxbuild.toml", file)

	// As if an older server had made the data.
	e, err := runtime.Connect(t.Context(), runtime.Options{})
	require.NoError(t, err)
	defer func() { _ = e.Close() }()
	volumes, err := e.ServiceVolumes(t.Context(), p.dir, "db")
	require.NoError(t, err)
	require.Len(t, volumes, 1)
	inVolume := func(script string) string {
		return testbox.Must(t, exec.Command("docker", "run", "--rm", "--network", "none", "-v", volumes[0]+":/v", "--entrypoint", "sh", testbox.Image(t), "-ec", script))
	}
	inVolume("echo 16 >/v/version")
	assert.Regexp(t, `(?s)data is of postgresql 16, and the box has postgresql 17.*add conda:postgresql=16.*reset services db`, p.fails(125, "run", "echo", "ran"))
	assert.Equal(t, "16\n17", inVolume("cat /v/version /v/data/PG_VERSION"))
	p.must("reset", "services", "db", "--yes")
	assert.Equal(t, "0\nv", p.must("run", "sh", "-ec", psql+`"select count(*) from pg_tables where tablename = 't'"; redis-cli -p 6400 get k`))
}

// fileService serves a report on itself, and a count of its starts.
const fileService = `[services.files]
port = 9000
env.OWN = "mine"
command = ["sh", "-c", """
echo start >>starts
{ env; ls /workspace /sys/class/net; grep -E 'CapEff|NoNewPrivs' /proc/self/status; touch /usr/x; } >report 2>&1
sleep 1
exec python3 -m http.server $PORT"""]
`

func TestAServiceIsConfinedAndItsFailuresAreShown(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, fileService)
	p.must("pins", "update")
	p.env = append(p.env, "OPENCODE_API_KEY=the-key")
	report := p.must("run", "--network", "none", "-e", "PASSED=on", "curl", "-fsS", "localhost:9000/report")
	for _, want := range []string{"OWN=mine", "/sys/class/net:\nlo\n", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Read-only file system"} {
		assert.Contains(t, report, want)
	}
	assert.NotRegexp(t, `the-key|PASSED|boxbuild.toml`, report)
	assert.Contains(t, p.must("logs", "files"), "GET /report")
	assert.Contains(t, p.fails(1, "logs", "other"), `no service "other"`)

	p.write("boxbuild.toml", `services.bad = { port = 9000, command = ["sh", "-c", "printf 'no \\033[1mluck'; exit 3"] }`)
	assert.Regexp(t, `(?s)"bad" ended with exit code 3.*no \\x1b\[1mluck`, p.fails(125, "run", "echo", "ran"))

	// It ends at its second connection. The first is boxbuild's.
	p.write("boxbuild.toml", `services.late = { port = 9000, command = ["python3", "-c", "import socket; s = socket.create_server(('', 9000)); s.accept(); s.accept(); s.detach(); exit('gave up')"] }`)
	const crash = "until curl -s localhost:9000; [ $? = 7 ]; do :; done; "
	const awaitRestart = "timeout 60 sh -c 'until grep -q :2328.00000000:0000.0A /proc/net/tcp; do sleep 0.1; done'"
	assert.Regexp(t, `(?s)"late" ended with exit code 1, and was restarted.*gave up`, p.fails(7, "run", "sh", "-c", crash+awaitRestart+" && exit 7"))
	assert.Empty(t, serviceContainers(t, p.dir, true))

	u := newSandboxUser(t)
	p.env = u.env
	p.must("sandbox", "create", "shop", "--network", "none")
	u.must("start", "shop")
	u.sh("shop", crash+awaitRestart)
}

func TestASandboxStartsStopsAndDestroysItsServices(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	p := newServiceTeam(t, fileService)
	p.env = u.env
	p.must("pins", "update")
	p.must("sandbox", "create", "shop", "--network", "none")
	box := sandboxJSON[runtime.Sandbox](u, "start", "shop")
	assert.Equal(t, []string{"files"}, box.Services)
	assert.Equal(t, "start", u.sh("shop", "curl -fsS localhost:9000/starts"))
	u.must("stop", "shop")
	assert.Empty(t, serviceContainers(t, box.ID, true))
	assert.Contains(t, p.must("logs", "files", "--sandbox", "shop"), "GET /starts")

	u.must("start", "shop")
	assert.Equal(t, "start\nstart", u.sh("shop", "curl -fsS localhost:9000/starts"))
	service := serviceContainers(t, box.ID, false)[0]
	_, err := u.engine.ContainerStop(t.Context(), service.ID, client.ContainerStopOptions{})
	require.NoError(t, err)
	now, err := u.api.Inspect(t.Context(), "shop")
	require.NoError(t, err)
	assert.Contains(t, now.Health.Problem, `"files" has ended`)

	u.must("destroy", "shop")
	assert.Empty(t, serviceContainers(t, box.ID, true))
	volumes, err := u.engine.VolumeList(t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("label", "boxbuild.state="+box.ID)})
	require.NoError(t, err)
	assert.Empty(t, volumes.Items)

	p.write("boxbuild.toml", `services.bad = { port = 9000, command = ["no-such-server"] }`)
	p.must("sandbox", "create", "shop")
	assert.Contains(t, p.fails(1, "sandbox", "start", "shop"), "cannot run no-such-server")
	assert.Equal(t, runtime.StatusError, u.listed("shop").Status)
}

func TestAStartThatWasKilledBeforeItsServicesCanBeRepeated(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	p := newServiceTeam(t, fileService)
	p.env = u.env
	p.must("pins", "update")
	p.must("sandbox", "create", "shop", "--network", "none")
	box := u.listed("shop")
	problem := func() string {
		now, err := u.api.Inspect(t.Context(), "shop")
		require.NoError(t, err)
		assert.Equal(t, now.Health.Problem == "", now.Health.Healthy)
		return now.Health.Problem
	}
	// This is as far as such a start has come.
	_, err := u.engine.ContainerStart(t.Context(), box.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)
	assert.Contains(t, problem(), "its start was interrupted")

	u.must("start", "shop")
	assert.Equal(t, "start", u.sh("shop", "find /tmp -mindepth 1 -delete; curl -fsS localhost:9000/starts"))
	u.must("start", "shop")
	assert.Equal(t, "start", u.sh("shop", "curl -fsS localhost:9000/starts"), "a complete start is not repeated")
	assert.Empty(t, problem())

	_, err = u.engine.ContainerRemove(t.Context(), serviceContainers(t, box.ID, false)[0].ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	require.NoError(t, err)
	assert.Contains(t, problem(), `"files" has ended`)
}

func TestAServiceFromAnImageIsLockedByDigest(t *testing.T) {
	t.Parallel()
	registry := daemons.StartRegistry(t)
	ref := registry.Host + "/team/counter:1"
	p := newServiceTeam(t, fmt.Sprintf("[services.counter]\nimage = %q\nport = 9000\nenv.OWN = 'mine'", ref))
	p.env = append(p.env, "DOCKER_CONFIG="+registry.DockerConfig)
	assert.Contains(t, p.fails(1, "pins", "update"), "boxbuild.toml:2: cannot lock the image")

	server, engine := counterLayer(t), runEngine(t)
	push := func(word string) string {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: goruntime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
		require.NoError(t, err)
		image, err = mutate.AppendLayers(image, server)
		require.NoError(t, err)
		image, err = mutate.Config(image, v1.Config{Entrypoint: []string{"/counter", word}, Volumes: map[string]struct{}{"/data": {}}, StopSignal: "SIGQUIT"})
		require.NoError(t, err)
		tag, err := name.NewTag(ref)
		require.NoError(t, err)
		require.NoError(t, remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: registry.User, Password: registry.Password})))
		digest, err := image.Digest()
		require.NoError(t, err)
		t.Cleanup(func() {
			_, _ = engine.ImageRemove(context.Background(), strings.TrimSuffix(ref, ":1")+"@"+digest.String(), client.ImageRemoveOptions{})
		})
		return digest.String()
	}
	ask := func() string { return p.must("run", "--network", "allowlist", "curl", "-fsS", "localhost:9000") }
	first := push("old")
	p.must("pins", "update")
	second := push("new")
	p.must("pins", "update")
	assert.Regexp(t, `service +counter .*`+regexp.QuoteMeta(ref+"@"+first), p.must("pins", "list", "service"))
	assert.Equal(t, "old mine, after 0 clean stops", ask())
	assert.Regexp(t, `services +ok .*counter in the engine`, p.must("verify-pins", "--offline"))

	assert.Contains(t, p.must("pins", "update", "service"), second)
	p.outliveBoxbuild(func() {})
	assert.Equal(t, "new mine, after 2 clean stops", ask())
	assert.Regexp(t, `^ID .*\n.* service:\S+/team/counter@1 .*$`, p.must("history", "--with", "counter@"+first))
	assert.Empty(t, serviceContainers(t, p.dir, true))
}

// counterLayer is an image's only layer: one static program, and no shell.
func counterLayer(t *testing.T) v1.Layer {
	program := filepath.Join(t.TempDir(), "counter")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./testdata/counter")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	testbox.Must(t, build)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, errors.Join(w.AddFS(os.DirFS(filepath.Dir(program))), w.Close()))
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	require.NoError(t, err)
	return layer
}
