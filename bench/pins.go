package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/build"
	"boxbuild/internal/fetch"
	"boxbuild/internal/sources"
	"boxbuild/pins"
)

func (l *lab) pins() {
	l.output(boxbuild, "image")
	cold := l.row("verify-pins with an empty cache", "s")
	warm := l.row("verify-pins with warm caches", "s", under(10))
	memory := l.row("peak memory of that", "MB", under(200))
	for range l.rounds {
		check(os.RemoveAll(l.path("cache")))
		cold.time(ours, l.entrant(ours, boxbuild, "verify-pins").work)
		verify := l.command(boxbuild, "verify-pins")
		peak := l.withPeakMemory(verify)
		warm.time(ours, func() { output(verify) })
		memory.add(ours, peak())
	}
	l.race(l.row("a relock with nothing to do", "s", under(1)), l.entrant(ours, boxbuild, "pins", "update"))
}

// scale plans and fetches boxes with made-up .debs from a local archive.
func (l *lab) scale() {
	const few = "200 pins"
	content := func(name string) []byte { return bytes.Repeat([]byte(name), 8192) }
	archive := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(content(path.Base(r.URL.Path)))
	}))
	defer archive.Close()
	from := sources.Sources{Apt: sources.Apt{Mirrors: map[pins.Archive][]string{pins.Debian: {archive.URL}}, Snapshots: "off"}}

	with := func(name string, count int) entrant {
		box := pinnedBox()
		box.Debs = nil
		for i := range count {
			file := fmt.Sprintf("package%05d", i)
			deb := pins.Deb{
				Name: pins.AptPackage(file), Stage: pins.StageRequired, Archive: pins.Debian, Path: "pool/" + file,
				Size: int64(len(content(file))), SHA256: digest.FromBytes(content(file)).Encoded(),
			}
			if i == 0 {
				deb.Name, deb.Stage = "dpkg", pins.StageEssential
			}
			box.Debs = append(box.Debs, deb)
		}
		return entrant{name, func() {
			must(new(build.Site).Plan(l.ctx, build.Choice{Box: box, Harness: "none"}))
			fetcher := must(fetch.New(fetch.Options{Dir: must(os.MkdirTemp(l.work, "scale")), Sources: &from}))
			// As BuildKit does for one local source, ask for four files at a time.
			asked, ctx := errgroup.WithContext(l.ctx)
			asked.SetLimit(4)
			for _, deb := range box.Debs {
				asked.Go(func() error {
					_, err := fetcher.Deb(ctx, deb)
					return err
				})
			}
			check(asked.Wait())
		}}
	}
	l.race(l.row("plan and fetch 2,000 pins", "s", times(10, few)), with(ours, 2000), with(few, 200))
}
