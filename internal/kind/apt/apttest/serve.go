package apttest

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"boxbuild/pins"
)

const (
	timeLayout = "20060102T150405Z"
	// importLag is how long the snapshot archives take to copy a mirror.
	importLag = 6 * time.Hour
)

// A state is what the mirror held from a date on.
type state struct {
	date  time.Time
	files map[string][]byte
	// archives says which archive a file is part of.
	archives map[string]pins.Archive
}

func (a *Archive) latest() *state { return &a.states[len(a.states)-1] }

func (a *Archive) serve(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, r.RequestURI)
	if rest, ok := strings.CutPrefix(r.URL.Path, "/snapshot/"); ok {
		a.serveSnapshot(w, r, rest)
		return
	}
	if data, ok := a.redirected[r.URL.Path]; ok {
		send(w, r, data)
		return
	}
	// A mirror on S3 reads a bare "+" as a space.
	name, _ := url.QueryUnescape(strings.TrimPrefix(r.URL.EscapedPath(), "/"))
	data, found := a.latest().files[name]
	if !found {
		w.WriteHeader(cmp.Or(a.opts.Missing, http.StatusNotFound))
		return
	}
	send(w, r, data)
}

// serveSnapshot answers ARCHIVE/TIME/PATH from the last import up to that time,
// which may lie in the future. Files are unchanged, so Valid-Until passes.
func (a *Archive) serveSnapshot(w http.ResponseWriter, r *http.Request, address string) {
	// The real ones throttle at any time, and seldom say for how long.
	if !a.throttled {
		a.throttled = true
		http.Error(w, "<html>No server is available to handle this request.</html>", http.StatusServiceUnavailable)
		return
	}
	archive, rest, _ := strings.Cut(address, "/")
	stamp, name, _ := strings.Cut(rest, "/")
	at, _ := time.Parse(timeLayout, stamp)
	var then state
	for _, s := range slices.Backward(a.states) {
		if !s.date.Add(importLag).After(at) {
			then = s
			break
		}
	}
	data, found := then.files[name]
	switch {
	case !found || then.archives[name] != pins.Archive(archive):
		http.NotFound(w, r)
	case a.opts.Ubuntu:
		send(w, r, data)
	default:
		// Debian's keeps each file once, under its SHA-1.
		target := url.URL{Path: fmt.Sprintf("/file/%x/%s", sha1.Sum(data), path.Base(name))}
		a.redirected[target.Path] = data
		http.Redirect(w, r, target.String(), http.StatusFound)
	}
}

func send(w http.ResponseWriter, r *http.Request, data []byte) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
