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

// teammate starts each side on an empty engine. The peer pulls the Dockerfile's image, as `docker push` left it.
func (l *lab) teammate() {
	host, stop := startRegistry()
	defer stop()
	// A box whose harness is not the file's is neither recorded nor pulled.
	harness := os.Getenv("BOXBUILD_HARNESS")
	check(os.Unsetenv("BOXBUILD_HARNESS"))
	defer func() { check(os.Setenv("BOXBUILD_HARNESS", harness)) }()

	dir := l.project(fmt.Sprintf("harness = %q\n[image]\nregistry = %q\n", harness, host+"/team/box"))
	output(l.in(dir, boxbuild, "image", "--push"))

	theirs := host + "/team/peer"
	l.importBase()
	l.buildAndRun(l.peer(pinnedBox()), "true")
	l.output(l.docker, "tag", peerTag, theirs)
	l.output(l.docker, "push", theirs)

	sides := []candidate{
		// With no builder to fall back on, a run that answers has pulled.
		l.candidate(ours, "env", "BUILDKIT_HOST=unix://"+l.path("no-builder"), boxbuild, "run", "--workspace", dir, "true"),
		{name: dockerfile, work: func() {
			l.output(l.docker, "pull", theirs)
			l.dockerRun(theirs, "true")
		}},
	}
	compare := func(r *row, engine engineKind) {
		for round := range l.rounds {
			for _, side := range rotated(sides, round+1) {
				l.newEngine(engine)
				l.clearDownloads()
				// The history would know the image's packages from the round before.
				check(os.RemoveAll(l.path("state")))
				r.time(side.name, side.work)
			}
		}
	}
	own := l.row("a teammate's first run, from the registry", "s", times(0.6, dockerfile))
	if l.docker28 {
		own.Docker28 = newRow(own.Work, own.Unit, own.Targets...)
		own.Docker28.try(func() { compare(own.Docker28, newDocker) })
	}
	// Last, so that the other groups have this engine.
	compare(own, ownDocker)
}
