package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// An engineKind is a dockerd, by the folders that it and its containerd are in.
type engineKind struct{ path, config string }

// newDockerRoot is where scripts/engines.sh unpacks Docker 28.
const newDockerRoot = "/var/cache/boxbuild-engines/docker/usr"

var (
	ownDocker = engineKind{config: "{}"}
	newDocker = engineKind{newDockerRoot + "/sbin:" + newDockerRoot + "/bin:", `{"features": {"containerd-snapshotter": true}}`}
)

// A daemon keeps all that it has in one folder.
type daemon struct {
	cmd *exec.Cmd
	dir string
}

// newEngine replaces the engine with an empty one. Two at once would fight over the bridge.
func (l *lab) newEngine(kind engineKind) {
	l.engine.remove()
	dir := must(os.MkdirTemp(l.work, "e"))
	l.engine = l.startDaemon(dir, []string{l.docker, "version"}, "env", "PATH="+kind.path+os.Getenv("PATH"),
		"dockerd", "--config-file", write(kind.config, dir, "daemon.json"), "--host", os.Getenv("DOCKER_HOST"),
		"--data-root", dir+"/data", "--exec-root", dir+"/run", "--pidfile", dir+"/pid")
}

// newBuilder replaces the buildkitd with an empty one.
func (l *lab) newBuilder() {
	l.builder.remove()
	dir := must(os.MkdirTemp(l.work, "b"))
	address := "unix://" + dir + "/buildkit.sock"
	check(os.Setenv("BUILDKIT_HOST", address))
	l.builder = l.startDaemon(dir, []string{"buildctl", "debug", "workers"}, "buildkitd", "--addr", address, "--root", dir+"/data",
		"--otel-socket-path", dir+"/otel.sock", "--containerd-worker=false", "--oci-worker-net", "host")
}

// clearDownloads empties the caches that boxbuild and uv keep on the host.
func (l *lab) clearDownloads() { check(os.RemoveAll(l.path("cache"))) }

func (l *lab) startDaemon(dir string, probe []string, name string, args ...string) *daemon {
	d := &daemon{l.command(name, args...), dir}
	log := must(os.Create(dir + "/log"))
	defer func() { _ = log.Close() }()
	d.cmd.Stderr = log
	check(d.cmd.Start())
	for deadline := time.Now().Add(2 * time.Minute); l.command(probe[0], probe[1:]...).Run() != nil; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) || l.ctx.Err() != nil {
			said := must(os.ReadFile(log.Name()))
			d.remove()
			check(fmt.Errorf("a daemon did not start:\n%s", said))
		}
	}
	return d
}

func (d *daemon) remove() {
	if d == nil {
		return
	}
	_ = d.cmd.Process.Signal(syscall.SIGTERM)
	_ = d.cmd.Wait()
	// What is still mounted goes when the benchmark ends.
	_ = os.RemoveAll(d.dir)
}
