package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestRunEnvironment(t *testing.T) {
	t.Parallel()
	const (
		name = `Zoë "Z" O'Neil \ 李 $(id) #; \n %s`
		file = "\ufeffexport OPENCODE_API_KEY=\"abc\"\r\nGIT_USER_EMAIL=z@example.com\r\nGIT_USER_NAME=Beaten\r\nDB_PASSWORD=p\r\n"
	)
	dir := testbox.Workspace(t)
	envFile := filepath.Join(dir, ".env")
	require.NoError(t, os.WriteFile(envFile, []byte(file), 0o644))
	run := func(flags ...string) map[string]string {
		cmd := runIn(t, dir, flags...)
		cmd.Env = append(cmd.Env, "GIT_USER_NAME="+name, "GIT_USER_EMAIL=", "UNASKED=1")
		return runReport(t, cmd, `printf '%s\n' "name=$(git config user.name)" "email=$(git config user.email)" \
			"key=${OPENCODE_API_KEY%%-the-*}" "others=$DB_PASSWORD$UNASKED$rest" "file=$(cat .env)"
			echo planted >>.env || rm -f .env || true`)
	}
	want := map[string]string{"name": name, "email": "z@example.com", "key": "boxbuild-placeholder", "others": "", "file": ""}
	assert.Equal(t, want, run())
	want["others"] = "p!"
	assert.Equal(t, want, run("--env-file", envFile, "-e", "rest=!"))

	after, err := os.ReadFile(envFile)
	require.NoError(t, err)
	assert.Equal(t, file, string(after))
}

func TestRunHidesAnEnvFileInASubfolder(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	testbox.Must(t, runIn(t, dir, "sh", "-c", `mkdir -p conf/dev && echo TOKEN=t >conf/dev/vars &&
		git init -q . && git config include.path ../conf/dev/vars`))
	got := runReport(t, runIn(t, dir, "--env-file", "conf/dev/vars"), `echo "token=$TOKEN"; echo "file=$(cat conf/dev/vars)"
		mv conf aside || mv conf/dev conf/aside || echo moved=no
		touch conf/dev/other && echo writable=yes`)
	assert.Equal(t, map[string]string{"token": "t", "file": "", "moved": "no", "writable": "yes"}, got)
}

func TestRunTrustsTheHostsAuthority(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)

	// The server runs in the box, where its name means the same on every engine.
	testbox.Must(t, runIn(t, dir, "sh", "-c", `openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost \
		-addext subjectAltName=DNS:localhost -keyout /tmp/key -out cert && cat /tmp/key cert >server`))
	bundle := filepath.Join(dir, "server")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "try.py"), []byte(runTLSClients), 0o644))

	reached := func(env ...string) string {
		cmd := runIn(t, dir, "python3", "try.py")
		cmd.Env = append(append(cmd.Env, "PIP_INDEX_URL=", "PIP_EXTRA_INDEX_URL="), env...)
		return testbox.Must(t, cmd)
	}
	assert.Equal(t, "curl git pip python", reached("NODE_EXTRA_CA_CERTS="+bundle))
	assert.Empty(t, reached())
}

// runTLSClients prints the tools whose requests got through to an HTTPS server.
const runTLSClients = `
import http.server, ssl, subprocess, threading

reached = set()

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        reached.add(self.path.split("/")[1])
        self.send_error(404)

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server")
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"https://localhost:{server.server_port}"
subprocess.run(f"""
    curl -s {url}/curl
    git ls-remote {url}/git
    pip download --retries 0 --disable-pip-version-check -i {url}/pip nothing
    python3 -c 'import urllib.request as r; r.urlopen("{url}/python")'
""", shell=True, capture_output=True)
print(*sorted(reached))
`

func TestABoxCannotChooseWhatAnEnvFileReads(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	l, mounted := newLaptop(t, "conf/vars", "A=1\n"), newLaptop(t, "vars", "A=1\n")
	outside := newLaptop(t, "vars", "B=${OF_HOST}\n").dir
	l.git("init")
	l.git("add", ".")
	run := func(flags ...string) testbox.Outcome {
		cmd := l.command(append(append([]string{"run", "--image", image}, flags...), "sh", "-c", `echo "$B"`)...)
		cmd.Env = append(cmd.Env, "OF_HOST=secret")
		return testbox.Run(t, cmd)
	}
	refused := func(message, file string) {
		t.Helper()
		out := run("--env-file", file)
		assert.Equal(t, 125, out.Code)
		assert.Empty(t, out.Stdout)
		assert.Contains(t, out.Stderr, message)
	}
	// These boxes are given no env file, and the later ones do not mount the second one's folder.
	l.must("run", "--image", image, "sh", "-ec", `echo 'B=${OF_HOST}' >>conf/vars; ln -s "$0" moved`, outside)
	other := newLaptop(t, "boxbuild.toml", "run.mounts = ['"+mounted.dir+":/data']\n")
	other.must("trust")
	other.must("run", "--image", image, "sh", "-ec", "echo OF_HOST >>/data/vars")
	refused("OF_HOST too, or move the file out of "+l.dir, "conf/vars")
	refused("OF_HOST too, or move the file out of "+mounted.dir, mounted.dir+"/vars")
	refused("which a box could have made", "moved/vars")

	assert.Equal(t, "secret\n", run("--env-file", "conf/vars", "-e", "OF_HOST").Stdout)
	assert.Equal(t, "secret\n", run("--env-file", outside+"/vars").Stdout)
}
