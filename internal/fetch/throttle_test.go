package fetch_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/pins"
)

func TestSaysThatItWaitsForABusyMirror(t *testing.T) {
	t.Parallel()
	w, pin := newWorld(t), debPin("busy", "content")
	w.handle(onMirror(pin), func(rw http.ResponseWriter, _ *http.Request) {
		w.serve(onMirror(pin), "content")
		rw.WriteHeader(http.StatusServiceUnavailable)
	})
	var warnings []string
	f, err := fetch.New(fetch.Options{
		Dir: w.dir, Warn: func(line string) { warnings = append(warnings, line) },
		Sources: &sources.Sources{Apt: sources.Apt{Mirrors: map[pins.Archive][]string{pins.Debian: {w.URL + "/mirror"}}, Snapshots: "off"}},
	})
	require.NoError(t, err)
	assert.Equal(t, "content", w.content(f.Get(t.Context(), debInput(pin))))
	assert.Equal(t, []string{w.Listener.Addr().String() + " is busy (503 Service Unavailable); slowing down, and waiting for up to 120 s"}, warnings)
}
