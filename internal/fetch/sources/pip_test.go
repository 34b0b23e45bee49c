package sources

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// askPip prints what 'pip install' makes of its configuration.
const askPip = `
import json
from pip._internal.commands import create_command
o, _ = create_command("install").parse_args([])
print(json.dumps({"URL": o.index_url, "Proxy": o.proxy or "", "Extra": o.extra_index_urls, "TrustedHosts": o.trusted_hosts}))
`

func TestPipConfMeansWhatItDoesToPip(t *testing.T) {
	venv := t.TempDir()
	out, err := exec.Command("python3", "-m", "venv", venv).CombinedOutput()
	require.NoError(t, err, "%s", out)
	// The weaker file sets all, so that this machine's own files have no say.
	const weak = "[global]\nindex-url = https://weak.example\nproxy = http://weak.example\nextra-index-url = https://weak.example\ntrusted-host = weak.example\n" +
		"[install]\nindex-url =\nproxy =\nextra-index-url =\ntrusted-host =\n"
	const defaults = "[DEFAULT]\nindex-url = https://default.example\nproxy = http://me:p%40@proxy.example:3128\n"
	for name, strong := range map[string]string{
		"DEFAULT alone":           defaults,
		"DEFAULT fills in":        defaults + "[global]\ntimeout = 5\n",
		"DEFAULT comes last":      "[global]\n" + defaults,
		"a section beats DEFAULT": defaults + "[global]\nINDEX_URL: https://global.example\n",
		"DEFAULT through install": defaults + "[global]\nindex-url = https://global.example\n[install]\n",
		"another command":         defaults + "[download]\n[default]\n[Global]\n",
		"an empty value":          "[global]\nproxy =\nextra-index-url =\n",
		"lists and comments":      "[install] ; why\nextra-index-url =\n  https://a.example\n# no\n\n  https://b.example\n--trusted-host = a.example b.example\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := host(t, table{"home/.pip/pip.conf": weak, "home/.config/pip/pip.conf": strong}, nil)
			pip := exec.Command(venv+"/bin/python", "-c", askPip)
			pip.Env, pip.Stderr = []string{"HOME=" + m.getenv("HOME")}, os.Stderr
			answer, err := pip.Output()
			require.NoError(t, err)
			var want Index
			require.NoError(t, json.Unmarshal(answer, &want))

			got, _, err := m.pip()
			require.NoError(t, err)
			got.From = ""
			assert.Equal(t, want, got)
		})
	}
}

func TestPipsProxyServesPagesAndWheels(t *testing.T) {
	serve := func(name string) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/moved.whl" {
				http.Redirect(w, req, "/blob", http.StatusFound)
				return
			}
			_, _ = io.WriteString(w, name)
		}))
		t.Cleanup(server.Close)
		return server
	}
	proxy, index, store := serve("proxied"), serve("direct"), serve("direct")
	conf := "[global]\nindex-url = " + index.URL + "/simple\nproxy = " + proxy.Listener.Addr().String()
	client := found(t, table{"etc/pip.conf": conf}, nil).Client()
	for address, want := range (table{
		index.URL + "/simple/pip/": "proxied", store.URL + "/moved.whl": "proxied", index.URL + "/debian/a.deb": "direct",
	}) {
		got, err := client.Get(t.Context(), address, 100)
		require.NoError(t, err)
		assert.Equal(t, want, string(got), address)
	}
}
