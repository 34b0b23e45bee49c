package gateway

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/provider"
	"boxbuild/internal/testbox"
)

const usageEvent = `data: {"type":"message_delta","usage":{"input_tokens":25,"cache_read_input_tokens":70,"output_tokens":5}}` + "\n"

func (r *rig) post(path string) *http.Response { return r.postBody(path, "{}") }

func (r *rig) postBody(path, body string) *http.Response {
	resp, err := r.client(serviceProvider).Post("http://"+providerAddr+path, "application/json", strings.NewReader(body))
	require.NoError(r.t, err)
	return resp
}

func sayUsage(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, usageEvent) }

func TestCallsPastTheLimitAreRefusedInTheirProtocolsWords(t *testing.T) {
	t.Parallel()
	server := serve(t, sayUsage)
	r := newRig(t, Config{Routes: Routes{MaxTokens: 150}, Provider: at(server.URL)})
	for _, path := range []string{"/messages/count_tokens", "/messages", "/messages"} {
		resp := r.post(path)
		require.Equal(t, http.StatusOK, resp.StatusCode, readBody(resp))
	}
	for path, want := range map[string]string{
		"/v1/messages":              `^\{"error":\{"message":"boxbuild: .*Network.MaxTokens.*","type":"invalid_request_error"\},"type":"error"\}$`,
		"/responses":                `^\{"error":\{"code":"\w+","message":"boxbuild: .*","param":null,"type":"invalid_request_error"\}\}$`,
		"/models/m:generateContent": `^\{"error":\{"code":400,"message":"boxbuild: .*","status":"FAILED_PRECONDITION"\}\}$`,
	} {
		resp := r.post(path)
		assert.Equal(t, http.StatusBadRequest, resp.StatusCode)
		assert.Regexp(t, want, readBody(resp))
	}
	r.stop()
	assert.Equal(t, 2, strings.Count(r.log.String(), `"tokens":{"input":25,"output":5,"cacheRead":70}`))
	assert.Equal(t, "200 tokens in 2 calls to opencode: 50 input, 10 output, 140 cache read, 0 cache write; the limit is 150", r.Totals())
	assert.Contains(t, r.Summary(), "3x this box has used up its budget")
}

func TestACompressedStreamIsCountedSearchedAndNotHeldBack(t *testing.T) {
	t.Parallel()
	type encoder interface {
		io.WriteCloser
		Flush() error
	}
	encoders := map[string]func(io.Writer) encoder{
		"gzip":    func(w io.Writer) encoder { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) encoder { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) encoder { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) encoder { e, _ := zstd.NewWriter(w); return e },
	}
	seen := make(chan struct{}, 1)
	server := serve(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Encoding", req.URL.Path[1:])
		out := encoders[req.URL.Path[1:]](w)
		_, _ = io.WriteString(out, usageEvent)
		_, _ = out.Flush(), http.NewResponseController(w).Flush()
		select {
		case <-seen:
		case <-req.Context().Done():
		}
		_, _ = io.WriteString(out, realKey)
		_ = out.Close()
	})
	r := newRig(t, Config{Provider: at(server.URL), Credentials: withKey})
	for name := range encoders {
		resp := r.post("/" + name)
		body := bufio.NewReader(resp.Body)
		first, err := body.ReadString('\n')
		require.NoError(t, err, name)
		seen <- struct{}{}
		rest, err := io.ReadAll(body)
		require.NoError(t, err, name)
		assert.Equal(t, usageEvent+strings.Repeat("*", len(realKey)), first+string(rest), name)
	}
	r.stop()
	assert.Contains(t, r.Totals(), "400 tokens in 4 calls")
}

func TestAProvidersFaultsReachTheAgentUnchanged(t *testing.T) {
	t.Parallel()
	const fault = `{"type":"error","error":{"type":"some_error","message":"No."}}`
	statuses := map[string]int{"/key": http.StatusUnauthorized, "/rate": http.StatusTooManyRequests}
	server := serve(t, func(w http.ResponseWriter, req *http.Request) {
		if status := statuses[req.URL.Path]; status != 0 {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, fault)
			return
		}
		_, _ = io.WriteString(w, usageEvent)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	r := newRig(t, Config{Provider: at(server.URL), Credentials: withKey})
	for path, status := range statuses {
		resp := r.post(path)
		assert.Equal(t, []any{status, "7", fault}, []any{resp.StatusCode, resp.Header.Get("Retry-After"), readBody(resp)})
	}
	body, err := io.ReadAll(r.post("/cut").Body)
	assert.Equal(t, usageEvent, string(body))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	r.stop()
	assert.Contains(t, r.Totals(), "100 tokens in 1 call ")
}

func TestTheKeyMovesToTheProvidersHeader(t *testing.T) {
	t.Parallel()
	var heard testbox.Buffer
	server := serve(t, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(&heard, req.URL.Path+"\n")
		_ = req.Header.Write(&heard)
	})
	r := newRig(t, Config{Provider: provider.Provider{URL: server.URL + "/team/v1", Header: "api-key", KeyVariable: provider.Default.KeyVariable}, Credentials: withKey})
	r.raw(serviceProvider, "POST /v1/messages HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer "+placeholderKey+"\r\n\r\n")
	assert.Regexp(t, `^/team/v1/messages\n(?s:.*)Api-Key: `+realKey, heard.String())
	assert.NotContains(t, heard.String(), "Authorization")
	assert.NotContains(t, fmt.Sprint(r.Listeners()), proxyAddr)
}
