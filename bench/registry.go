package main

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/google/go-containerregistry/pkg/registry"
)

// startRegistry returns the address of a registry in memory.
func startRegistry() (host string, stop func()) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	return server.Listener.Addr().String(), server.Close
}

// teammate starts each side on an empty engine, and both pull the same image.
func (l *lab) teammate() {
	host, stop := startRegistry()
	defer stop()
	// A box whose harness is not the file's is neither recorded nor pulled.
	harness := os.Getenv("BOXBUILD_HARNESS")
	check(os.Unsetenv("BOXBUILD_HARNESS"))
	defer func() { check(os.Setenv("BOXBUILD_HARNESS", harness)) }()

	dir := l.project(fmt.Sprintf("harness = %q\n[image]\nregistry = %q\n", harness, host+"/team/box"))
	pushed := output(l.in(dir, boxbuild, "image", "--push"))

	const peer = "docker pull and run"
	r := l.row("a teammate's first run, from the registry", "s", times(1.1, peer))
	for round := range l.rounds {
		for _, side := range rotated([]candidate{
			// With no builder to fall back on, a run that answers has pulled.
			l.candidate(ours, "env", "BUILDKIT_HOST=unix://"+l.path("no-builder"), boxbuild, "run", "--workspace", dir, "true"),
			{name: peer, work: func() {
				l.output(l.docker, "pull", pushed)
				l.dockerRun(pushed, "true")
			}},
		}, round+1) {
			l.newEngine(ownDocker)
			l.clearDownloads()
			r.time(side.name, side.work)
		}
	}
}
