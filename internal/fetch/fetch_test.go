package fetch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

func TestEachKindIsFetchedOnceAndServesOffline(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	big := strings.Repeat("opencode", 100_000)
	box := pins.Box{
		Busybox: w.deb("busybox", "busybox"), Debs: []pins.Deb{w.deb("jq", "jq")},
		Pip: w.wheel("pip", "pip", ""), Devtools: []pins.Wheel{w.wheel("ruff", "ruff", "")}, Opencode: w.opencode(big),
	}
	var reports []fetch.Progress
	f := w.fetcher(fetch.Options{Progress: func(p fetch.Progress) {
		if strings.HasPrefix(p.Pin, "opencode") {
			reports = append(reports, p)
		}
	}})
	require.NoError(t, f.All(t.Context(), inputs(box)))
	assert.Contains(t, w.seen(), "/mirror/pool/jq_1%253a1.0%2Bds-1_all.deb")
	require.Greater(t, len(reports), 2)
	assert.Equal(t, fetch.Progress{Pin: "opencode 1.2.3 (opencode-linux-x64)", Done: 800_000, Size: 800_000, Finished: true}, reports[len(reports)-1])
	asked := len(w.seen())
	require.NoError(t, f.All(t.Context(), inputs(box)))

	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(copied, os.DirFS(w.dir)))
	w.dir = copied
	offline := w.fetcher(fetch.Options{Offline: true})
	assert.Equal(t, "jq", w.content(offline.Get(t.Context(), debInput(box.Debs[0]))))
	assert.Equal(t, "ruff", w.content(offline.Get(t.Context(), wheelInput(box.Devtools[0]))))
	assert.Equal(t, big, w.content(offline.Get(t.Context(), agentInput(box.Opencode))))
	_, err := offline.Get(t.Context(), debInput(w.deb("new", "new")))
	assert.ErrorContains(t, err, "apt package new 1:1.0+ds-1")
	assert.ErrorContains(t, err, "boxbuild pins fetch")
	assert.Len(t, w.seen(), asked)
	assert.Empty(t, w.warnings)
}

func TestSnapshotStandsBehindTheMirror(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	f := w.fetcher(fetch.Options{})
	dropped, altered := debPin("dropped", "old"), debPin("altered", "right")
	w.serve(onSnapshot(dropped), "old")
	assert.Equal(t, "old", w.content(f.Get(t.Context(), debInput(dropped))))
	assert.Empty(t, w.warnings)

	w.serve(onMirror(altered), "wrong")
	w.serve(onSnapshot(altered), "right")
	f.SetSlowAfter(0)
	assert.Equal(t, "right", w.content(f.Get(t.Context(), debInput(altered))))
	require.Len(t, w.warnings, 2)
	assert.Contains(t, w.warnings[0], "pins update apt`, or name another mirror in BOXBUILD_APT_MIRROR")
	assert.Contains(t, w.warnings[1], sum("wrong"))
}

func TestFailuresNameThePinAndKeepNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wrong, longer, down, cut := debPin("wrong", "right"), debPin("longer", "short"), debPin("down", "down"), debPin("cut", "whole")
	w.serve(onMirror(wrong), "other")
	w.serve(onMirror(longer), "<html>please log in</html>")
	w.handle(onMirror(down), func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusServiceUnavailable) })
	w.handle(onMirror(cut), func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Length", "5")
		_, _ = io.WriteString(rw, "wh")
	})
	unlisted, release := w.wheel("ruff", "ruff", ""), w.opencode("opencode")
	unlisted.File, release.Version = "ruff-0.9-py3-none-any.whl", "9.9.9"
	noSource := debPin("nowhere", "nowhere")
	noSource.Archive, noSource.Snapshot = pins.DebianSecurity, ""

	for _, c := range []struct {
		in       fetch.Input
		status   fetch.Status
		fallback bool
		words    []string
	}{
		{debInput(debPin("gone", "gone")), fetch.Gone, true, []string{"/mirror/pool/gone", "/snapshot/debian/", "404", "Choice.Fallback", "pins update apt", "after `boxbuild init`"}},
		{debInput(down), fetch.Unreachable, true, []string{"503", "of waiting", "BOXBUILD_APT_MIRROR"}},
		{debInput(cut), fetch.Unreachable, true, []string{"was interrupted"}},
		{debInput(noSource), fetch.Unreachable, true, []string{"BOXBUILD_APT_SECURITY_MIRROR"}},
		{debInput(wrong), fetch.Mismatch, false, []string{sum("other"), sum("right")}},
		{debInput(longer), fetch.Mismatch, false, []string{"more bytes"}},
		{wheelInput(unlisted), fetch.Gone, false, []string{"PIP_INDEX_URL", unlisted.File}},
		{agentInput(release), fetch.Gone, false, []string{"NPM_CONFIG_REGISTRY"}},
	} {
		f := w.fetcher(fetch.Options{})
		_, err := f.Get(t.Context(), c.in)
		var failure *fetch.InputError
		require.ErrorAs(t, err, &failure, c.in.Title)
		assert.Equal(t, c.status, failure.Status, c.in.Title)
		assert.Equal(t, c.fallback, errors.As(err, new(*fetch.UnavailableError)), c.in.Title)
		assert.Equal(t, c.fallback, strings.Contains(err.Error(), "Choice.Fallback"), c.in.Title)
		for _, words := range append(c.words, c.in.Title) {
			assert.ErrorContains(t, err, words)
		}
		findings, err := f.Upstream(t.Context(), []fetch.Input{c.in})
		require.NoError(t, err)
		assert.Equal(t, c.status, findings[0].Status, c.in.Title)
	}
	assert.Empty(t, filesIn(w.dir))

	err := w.fetcher(fetch.Options{}).All(t.Context(), inputs(pins.Box{Debs: []pins.Deb{debPin("gone", "gone"), w.deb("fine", "fine"), wrong}}))
	assert.ErrorContains(t, err, "2 inputs failed")
	assert.ErrorContains(t, err, "wrong 1:1.0+ds-1 does not match")
	assert.Equal(t, []string{"sha256/" + sum("fine")}, filesIn(w.dir))

	_, err = w.fetcher(fetch.Options{}).Get(t.Context(), debInput(pins.Deb{Name: "crafted", SHA256: "../../escape"}))
	assert.ErrorContains(t, err, "is not locked")
}

func TestARetryStartsTheFileAfresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pin := debPin("flaky", "the whole file")
	w.handle(onMirror(pin), func(rw http.ResponseWriter, _ *http.Request) {
		w.serve(onMirror(pin), "the whole file")
		rw.Header().Set("Content-Length", fmt.Sprint(pin.Size))
		_, _ = io.WriteString(rw, "the wh")
	})
	assert.Equal(t, "the whole file", w.content(w.fetcher(fetch.Options{}).Get(t.Context(), debInput(pin))))
}

func TestUpstreamIgnoresTheCache(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	yanked := w.wheel("yanked", "yanked", "data-yanked=\"broken\x1b[2J\"")
	box := pins.Box{
		Debs: []pins.Deb{w.deb("jq", "jq"), w.deb("leaves", "leaves")}, Devtools: []pins.Wheel{yanked},
		Stacks: []pins.Stack{{Wheels: []pins.Wheel{w.wheel("numpy", "numpy", "")}}},
	}
	f := w.fetcher(fetch.Options{})
	require.NoError(t, f.All(t.Context(), inputs(box)))
	assert.Equal(t, []string{`wheel yanked 1.0 was yanked by its publisher (broken\x1b[2J), and is used because it is pinned`}, w.warnings)

	w.handle(onMirror(box.Debs[1]), http.NotFound)
	findings, err := f.Upstream(t.Context(), inputsOf(box.Artifacts()))
	require.NoError(t, err)
	var got []string
	for i, finding := range findings {
		got = append(got, box.Artifacts()[i].Title+": "+string(finding.Status))
	}
	assert.Equal(t, []string{"apt package jq 1:1.0+ds-1: ok", "apt package leaves 1:1.0+ds-1: gone", "wheel yanked 1.0: yanked", "wheel numpy 1.0: ok"}, got)
	assert.Len(t, filesIn(w.dir), 3)
}

func TestCallersShareADownload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pin := debPin("shared", "shared by all")
	w.stallOnce(pin, "shared by all")
	f := w.fetcher(fetch.Options{})

	// The first caller gives up, which must not fail those who joined it.
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		_, err := f.Get(ctx, debInput(pin))
		assert.ErrorIs(t, err, context.Canceled)
	})
	w.awaitPartial(pin)
	for range 50 {
		wg.Go(func() {
			_, err := f.Get(t.Context(), debInput(pin))
			assert.NoError(t, err)
		})
	}
	time.Sleep(20 * time.Millisecond)
	cancel()
	wg.Wait()
	assert.Len(t, w.seen(), 2)
	assert.Equal(t, []string{"sha256/" + pin.SHA256}, filesIn(w.dir))
}

func TestCancellingASharedDownload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pin := debPin("shared", "shared by all")
	w.stallOnce(pin, "shared by all")
	f := w.fetcher(fetch.Options{})

	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		_, err := f.Get(ctx, debInput(pin))
		assert.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, filesIn(w.dir), "the first caller cleans up before it returns")
	})
	w.awaitPartial(pin)

	impatient, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer stop()
	_, err := f.Get(impatient, debInput(pin))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Len(t, filesIn(w.dir), 1, "a later caller leaves without stopping the download")
	cancel()
	wg.Wait()
}

func TestStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pin := w.opencode("a new release")
	stored, err := w.fetcher(fetch.Options{}).Store(t.Context(), w.URL+"/opencode.tgz")
	require.NoError(t, err)
	assert.Equal(t, fetch.Stored{Path: stored.Path, Size: pin.Size, SHA256: pin.SHA256}, stored)
	assert.Equal(t, "a new release", w.content(w.fetcher(fetch.Options{Offline: true}).Get(t.Context(), agentInput(pin))))

	_, err = w.fetcher(fetch.Options{}).Store(t.Context(), w.URL+"/missing.tgz")
	assert.Error(t, err)
	assert.Len(t, filesIn(w.dir), 1)
}

func TestPrune(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	f := w.fetcher(fetch.Options{})
	const day = 24 * time.Hour
	debs := map[string]pins.Deb{}
	for name, idle := range map[string]time.Duration{"pinned": 99 * day, "stale_": 99 * day, "reused": 99 * day, "older_": 9 * day, "newer_": 2 * day} {
		debs[name] = w.deb(name, name)
		path, err := f.Get(t.Context(), debInput(debs[name]))
		require.NoError(t, err)
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-idle)))
	}
	w.content(f.Get(t.Context(), debInput(debs["reused"])))
	keep := pins.Box{Debs: []pins.Deb{debs["pinned"]}}.Artifacts()
	remain := func(names ...string) {
		t.Helper()
		for i, name := range names {
			names[i] = "sha256/" + sum(name)
		}
		assert.ElementsMatch(t, names, filesIn(w.dir))
	}
	must := func(u fetch.Usage, err error) fetch.Usage {
		require.NoError(t, err)
		return u
	}
	assert.Equal(t, fetch.Usage{Files: 5, Bytes: 30}, must(f.Usage()))
	assert.Equal(t, fetch.Usage{Files: 4, Bytes: 24}, must(f.Prune(fetch.PruneOptions{Keep: keep, DryRun: true})))
	assert.Equal(t, fetch.Usage{Files: 1, Bytes: 6}, must(f.Tidy(keep)))
	remain("pinned", "reused", "older_", "newer_")
	must(f.Prune(fetch.PruneOptions{Keep: keep, UnusedFor: 30 * day, MaxSize: 18}))
	remain("pinned", "reused", "newer_")
	must(f.Prune(fetch.PruneOptions{Keep: keep, UnusedFor: 30 * day, MaxSize: 1}))
	remain("pinned", "reused")
	must(f.Prune(fetch.PruneOptions{}))
	remain()
}

func TestOfflineNeedsNoUsableAddress(t *testing.T) {
	t.Setenv("PIP_INDEX_URL", "file:///srv/wheels")
	_, err := fetch.New(fetch.Options{Dir: t.TempDir()})
	assert.ErrorContains(t, err, "PIP_INDEX_URL")
	_, err = fetch.New(fetch.Options{Dir: t.TempDir(), Offline: true})
	assert.NoError(t, err)
}
