package gateway

import (
	"bufio"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

const realKey = "sk-the-real-key-0123456789"

func TestTheKeyGoesToTheProviderAlone(t *testing.T) {
	t.Parallel()
	var heard, overheard testbox.Buffer
	other := serve(t, func(_ http.ResponseWriter, req *http.Request) { _ = req.Header.Write(&overheard) })
	provider := serveTLS(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprintln(&heard, req.RequestURI)
		_ = req.Header.Write(&heard)
		key := req.Header.Get("Authorization")
		switch req.URL.Path {
		case "/zen/v1/moved":
			http.Redirect(w, req, other.URL, http.StatusTemporaryRedirect)
		case "/zen/v1/compressed":
			w.Header().Set("Content-Encoding", "compress")
		case "/zen/v1/quote":
			w.Header().Set("X-Got", key)
			w.Header().Set("Trailer", "X-Late")
			_, _ = io.WriteString(w, "bad key "+key[:15])
			_ = http.NewResponseController(w).Flush()
			_, _ = io.WriteString(w, key[15:]+"!")
			w.Header().Set("X-Late", key)
		}
	})
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: allowing("other.example", other)}, Provider: at(provider.URL + "/zen/v1/"), CAFiles: []string{ca}, Credentials: withKey})
	auth := " HTTP/1.1\r\nHost: other.example\r\nAuthorization: Bearer " + placeholderKey + "\r\n"

	for _, request := range []string{
		"TRACE /models", "GET /../admin", "GET /%2e%2e/admin", "GET /a/..;/admin", "GET /%252e%252e/admin", "GET /a\\..\\b",
		"GET //other.example/", "GET " + other.URL + "/", "CONNECT " + named("other.example", other),
	} {
		status, _ := r.raw(serviceProvider, request+auth+"\r\n")
		assert.Contains(t, status, "403 boxbuild", request)
	}
	assert.Empty(t, heard.String())

	status, _ := r.raw(serviceProvider, "POST /models/gemini-3.1:streamGenerateContent?alt=sse"+auth+
		fmt.Sprintf("X-Api-Key: %s\r\nX-Goog-Api-Key: %[1]s\r\nX-Opencode-Session: %[1]s\r\n\r\n", placeholderKey))
	assert.Equal(t, "200 OK", status)
	for _, want := range []string{
		"/zen/v1/models/gemini-3.1:streamGenerateContent?alt=sse\n", "Authorization: Bearer " + realKey,
		"X-Api-Key: " + realKey, "X-Goog-Api-Key: " + realKey, "X-Opencode-Session: " + placeholderKey,
	} {
		assert.Contains(t, heard.String(), want)
	}

	r.raw(serviceProvider, "GET "+siblingPrefix+"/models"+auth+"\r\n")
	assert.Contains(t, heard.String(), "/zen/go/v1/models\n")

	status, _ = r.raw(serviceProvider, "GET /moved"+auth+"\r\n")
	assert.Contains(t, status, "307")
	assert.Empty(t, overheard.String())
	r.raw(serviceProxy, "GET "+other.URL+"/"+auth+"\r\n")
	assert.Contains(t, overheard.String(), placeholderKey)

	conn := r.dial(serviceProvider)
	_, err := io.WriteString(conn, "GET /quote"+auth+"Connection: close\r\n\r\n")
	require.NoError(t, err)
	wire, _ := io.ReadAll(conn)
	assert.Contains(t, string(wire), strings.Repeat("*", len(realKey))+"!")
	assert.NotContains(t, string(wire), realKey[:8])
	status, _ = r.raw(serviceProvider, "GET /compressed"+auth+"\r\n")
	assert.Contains(t, status, "502 boxbuild: the reply has a compression")

	r.stop()
	assert.NotContains(t, r.log.String()+overheard.String(), realKey)
}

func TestAnUntrustedProviderGetsNoKey(t *testing.T) {
	t.Parallel()
	impostor := serveTLS(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") })
	r := newRig(t, Config{Routes: Routes{Proxy: true}, Provider: at(impostor.URL), Credentials: withKey})
	status, _ := r.raw(serviceProvider, "GET / HTTP/1.1\r\nHost: x\r\nX-Api-Key: "+placeholderKey+"\r\n\r\n")
	assert.Contains(t, status, "502 boxbuild: tls: failed to verify certificate")
}

func TestRepliesAreStreamed(t *testing.T) {
	t.Parallel()
	abandoned := make(chan struct{})
	provider := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, "data: first\n")
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
		close(abandoned)
	})
	r := newRig(t, Config{Routes: Routes{Proxy: true}, Provider: at(provider.URL), Credentials: withKey})
	resp, err := r.client(serviceProvider).Post("http://"+providerAddr+"/chat/completions", "", nil)
	require.NoError(t, err)
	line, err := bufio.NewReader(resp.Body).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: first\n", line)

	// A reply that the user has interrupted must stop costing money.
	require.NoError(t, resp.Body.Close())
	<-abandoned
}

func TestAReplyMayOvertakeItsRequest(t *testing.T) {
	t.Parallel()
	provider := serve(t, func(w http.ResponseWriter, req *http.Request) {
		reply := http.NewResponseController(w)
		assert.NoError(t, errors.Join(reply.EnableFullDuplex(), reply.Flush()))
		_, _ = io.Copy(w, req.Body)
	})
	r := newRig(t, Config{Routes: Routes{Proxy: true}, Provider: at(provider.URL), Credentials: withKey})
	body, rest := io.Pipe()
	giveUp := time.AfterFunc(time.Minute, func() { _ = rest.CloseWithError(errors.New("no reply came")) })
	defer giveUp.Stop()
	resp, err := r.client(serviceProvider).Post("http://"+providerAddr+"/chat/completions", "", io.MultiReader(strings.NewReader("early, "), body))
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	_, err = io.WriteString(rest, "late")
	require.NoError(t, errors.Join(err, rest.Close()))
	echoed, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "early, late", string(echoed))
}

func TestAGatewayWithNoKeySaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Routes: Routes{Proxy: true}, Provider: at(serve(t, sayHost).URL)})
	status, _ := r.raw(serviceProvider, "GET / HTTP/1.1\r\nHost: x\r\nX-Api-Key: "+placeholderKey+"\r\n\r\n")
	assert.Contains(t, status, "set OPENCODE_API_KEY")
	status, _ = r.raw(serviceProvider, "GET / HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer public\r\n\r\n")
	assert.Equal(t, "200 OK", status)
}

func FuzzRedactor(f *testing.F) {
	const secret = "abababab-abab"
	f.Add([]byte("ab" + secret + secret + "abab"))
	f.Add([]byte(secret[:9] + secret))
	f.Fuzz(func(t *testing.T, body []byte) {
		want := bytes.ReplaceAll(body, []byte(secret), bytes.Repeat([]byte("*"), len(secret)))
		for _, chop := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			require.NoError(t, iotest.TestReader(newRedactor(io.NopCloser(chop(bytes.NewReader(body))), secret), want))
		}
	})
}
