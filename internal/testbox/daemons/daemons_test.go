package daemons

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKilledDaemonsStartAgain(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *Daemon{
		"buildkitd": func(t testing.TB) *Daemon { return StartBuildkit(t).Daemon },
		"dockerd":   func(t testing.TB) *Daemon { return StartDocker(t).Daemon },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			d.Kill()
			require.Error(t, d.ready(t.Context()))
			d.Start()
			require.NoError(t, d.ready(t.Context()))
		})
	}
}

func TestRegistryDemandsItsPassword(t *testing.T) {
	t.Parallel()
	r := StartRegistry(t)
	for password, status := range map[string]int{r.Password: http.StatusOK, "wrong": http.StatusUnauthorized} {
		resp, err := http.Get("http://" + r.User + ":" + password + "@" + r.Host + "/v2/")
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		require.Equal(t, status, resp.StatusCode)
	}
}
