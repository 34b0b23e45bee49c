package standalone

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/allow"
	"boxbuild/internal/provider"
	"boxbuild/internal/state"
)

func TestAKeeperAddsEntriesAndEndsItsGateway(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	r.hasKeeper = true
	r.withProvider()
	takeKey := func(key string) { r.takeKeys(map[string]string{provider.Default.KeyVariable: key}) }
	takeKey("the-first-key")
	site := fmt.Sprint("localhost:", r.serveAt(userHost, false, say("hello")))
	r.start()

	box := allow.Of(state.Store(t.TempDir()), state.EditorPrefix+"a")
	entries, toGateway := io.Pipe()
	reports, toKeeper := io.Pipe()
	followed := make(chan error, 1)
	go func() { _ = toKeeper.CloseWithError(JoinKeeper(t.Context(), r.path("keys"), entries, toKeeper)) }()
	go func() { followed <- Follow(box, reports, toGateway) }()

	assert.Regexp(t, "^403 .*run on the host: boxbuild allow "+site, r.get("http://"+site).String())
	require.Eventually(t, func() bool {
		refusals, _ := box.Refusals()
		return len(refusals) == 1 && assert.Equal(t, []string{site}, refusals[0].Allow)
	}, timeout, tick)
	total, err := box.Add(t.Context(), []string{"not an entry", site})
	require.NoError(t, err)
	_, rejected := box.AwaitApplied(t.Context(), total)
	assert.Len(t, rejected, 1)
	assert.Equal(t, "200 hello", r.get("http://"+site).String())
	assert.NotContains(t, r.notes.String(), "have changed", "that would cut the open connections")

	takeKey("the-second-key")
	r.await("have changed", &r.notes)
	r.await("200 hello", r.get("http://"+site))

	require.NoError(t, toGateway.Close())
	assert.ErrorContains(t, <-followed, "not an entry")
	r.awaitGate(false)
}

func TestAProviderThatIsOutOfReachNamesTheFix(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	call, _ := r.withProvider()
	port := freePort(t)
	r.settings.Network.Provider.URL = fmt.Sprintf("http://localhost:%d/v1", port)
	r.save()
	r.takeKeys(map[string]string{provider.Default.KeyVariable: "the-only-key"})
	r.start()
	assert.Regexp(t, fmt.Sprintf("^502 .*not on loopback alone, as OLLAMA_HOST=%s:%d", userHost, port), call.String())
}
