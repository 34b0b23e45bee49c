package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

// lab is a private dockerd, buildkitd and registry, and what was measured on them.
type lab struct {
	options
	ctx context.Context

	// docker is a client that can drive the engine's own BuildKit.
	docker   string
	registry string
	rows     []*row
}

// boxbuild is the binary that `make bench` has just built.
var boxbuild, _ = filepath.Abs("bin/boxbuild")

// isolate runs this program again in namespaces of its own. A second dockerd
// would take over the first one's bridge, yet the peer must reach the package
// indexes. So the network is borrowed from a container of the machine's engine.
// The process namespace ends every daemon when the benchmark does.
func (l *lab) isolate() {
	work := must(os.MkdirTemp("", "boxbuild-bench-"))
	defer func() { _ = os.RemoveAll(work) }()
	check(os.Chmod(work, 0o755))

	image := l.output(boxbuild, "image", "--harness", "starter")
	holder := l.output("docker", "run", "--detach", "--entrypoint", "sleep", image, "infinity")
	defer func() { _ = exec.Command("docker", "rm", "--force", holder).Run() }()
	pid := l.output("docker", "inspect", "--format", "{{.State.Pid}}", holder)
	resolver := l.output("docker", "inspect", "--format", "{{.ResolvConfPath}}", holder)

	inner := l.command("nsenter", append([]string{
		"--target", pid, "--net", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", `mount --bind "$0" /etc/resolv.conf && "$@"`, resolver, must(os.Executable()), "-work", work,
	}, os.Args[1:]...)...)
	inner.Stdout, inner.Stderr = os.Stdout, os.Stderr
	check(inner.Run())
}

func (l *lab) path(names ...string) string {
	return filepath.Join(append([]string{l.work}, names...)...)
}

func (l *lab) start() {
	// The Go build cache must stay where it is when XDG_CACHE_HOME moves.
	check(os.Setenv("GOCACHE", l.output("go", "env", "GOCACHE")))
	for key, value := range map[string]string{
		"DOCKER_HOST":      "unix://" + l.path("docker.sock"),
		"DOCKER_BUILDKIT":  "1",
		"BUILDKIT_HOST":    "unix://" + l.path("buildkit.sock"),
		"XDG_CACHE_HOME":   l.path("cache"),
		"XDG_STATE_HOME":   l.path("state"),
		"BOXBUILD_HARNESS": "starter",
	} {
		check(os.Setenv(key, value))
	}
	l.write("{}", "daemon.json")
	l.daemon([]string{"docker", "version"}, "dockerd", "--config-file", l.path("daemon.json"), "--host", os.Getenv("DOCKER_HOST"),
		"--data-root", l.path("docker"), "--exec-root", l.path("docker-run"), "--pidfile", l.path("docker.pid"))
	l.daemon([]string{"buildctl", "debug", "workers"}, "buildkitd", "--addr", os.Getenv("BUILDKIT_HOST"), "--root", l.path("buildkit"),
		"--otel-socket-path", l.path("otel.sock"), "--containerd-worker=false", "--oci-worker-net", "host")
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	l.registry = strings.TrimPrefix(server.URL, "http://")

	// The client that came with dockerd; a newer one may need the buildx plugin.
	l.docker = "docker"
	if beside, err := exec.LookPath(filepath.Join(filepath.Dir(must(exec.LookPath("dockerd"))), "../bin/docker")); err == nil {
		l.docker = beside
	}
}

func (l *lab) daemon(probe []string, name string, args ...string) {
	cmd := l.command(name, args...)
	cmd.Stderr = must(os.Create(l.path(name + ".log")))
	check(cmd.Start())
	for deadline := time.Now().Add(time.Minute); l.command(probe[0], probe[1:]...).Run() != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			check(fmt.Errorf("%s did not start:\n%s", name, must(os.ReadFile(l.path(name+".log")))))
		}
	}
}

func (l *lab) command(name string, args ...string) *exec.Cmd {
	return exec.CommandContext(l.ctx, name, args...)
}

func (l *lab) output(name string, args ...string) string { return output(l.command(name, args...)) }

// output runs a command that must succeed.
func output(cmd *exec.Cmd) string {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, stdout, stderr.Bytes()[max(0, stderr.Len()-3000):]))
	}
	return strings.TrimSpace(string(stdout))
}

func (l *lab) write(content string, names ...string) string {
	path := l.path(names...)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// workspace is a folder that a box can write to.
func (l *lab) workspace() string {
	dir := must(os.MkdirTemp(l.work, "workspace"))
	check(os.Chown(dir, 1000, 1000))
	return dir
}
