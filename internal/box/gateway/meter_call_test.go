package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
)

func TestALimitHoldsForCallsThatReportNoCount(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reply string
		hangs bool
	}{
		"a client that leaves before the headers": {"", true},
		"a cut stream of chat":                    {`data: {"choices":[{"delta":{"content":"Hi"}}],"usage":null}` + "\n", true},
		"a cut stream of a message":               {`data: {"message":{"usage":{"input_tokens":9,"output_tokens":1}}}` + "\n", true},
		"a whole stream with no usage":            {"data: [DONE]\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var heard atomic.Int32
			leave := make(chan context.CancelFunc, 1)
			server := serve(t, func(w http.ResponseWriter, req *http.Request) {
				_, _ = io.Copy(io.Discard, req.Body)
				heard.Add(1)
				if c.reply == "" {
					(<-leave)()
				} else {
					_, _ = io.WriteString(w, c.reply)
					_ = http.NewResponseController(w).Flush()
				}
				if c.hangs {
					<-req.Context().Done()
				}
			})
			r := newRig(t, Config{Routes: Routes{MaxTokens: 3000}, Provider: at(server.URL)})
			for range 20 {
				ctx, cancel := context.WithCancel(t.Context())
				leave <- cancel
				req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+providerAddr+"/chat/completions", strings.NewReader("{}"))
				require.NoError(t, err)
				if resp, err := r.client(serviceProvider).Do(req); err == nil {
					_, _ = bufio.NewReader(resp.Body).ReadString('\n')
					_ = resp.Body.Close()
					<-leave
				}
				cancel()
			}
			r.stop()
			assert.LessOrEqual(t, heard.Load(), int32(3))
			assert.Regexp(t, `, \d{4,} estimated for \d calls? with no final count; the limit is 3000$`, r.Totals())
		})
	}
}

func TestCallsAtOnceWaitForThoseThatCouldUseUpTheLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Routes: Routes{MaxTokens: 300}, Provider: at(serve(t, sayUsage).URL)})
	var calls sync.WaitGroup
	for range 30 {
		calls.Go(func() { readBody(r.post("/messages")) })
	}
	calls.Wait()
	r.stop()
	assert.Contains(t, r.Totals(), "300 tokens in 3 calls")
}

func TestCallsRunTogetherFarFromTheLimit(t *testing.T) {
	t.Parallel()
	var arrived, calls sync.WaitGroup
	arrived.Add(10)
	server := serve(t, func(w http.ResponseWriter, req *http.Request) {
		arrived.Done()
		arrived.Wait()
		sayUsage(w, req)
	})
	r := newRig(t, Config{Routes: Routes{MaxTokens: 1_000_000}, Provider: at(server.URL)})
	for range 10 {
		calls.Go(func() { assert.Equal(t, usageEvent, readBody(r.post("/messages"))) })
	}
	calls.Wait()
}

func TestACallThatRanNoModelCostsNothing(t *testing.T) {
	t.Parallel()
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	r := newRig(t, Config{Routes: Routes{MaxTokens: 1}, Provider: at(server.URL)})
	assert.Equal(t, http.StatusTooManyRequests, r.post("/messages").StatusCode)
	r.provider.transport.CloseIdleConnections()
	server.Close()
	assert.Equal(t, http.StatusBadGateway, r.post("/messages").StatusCode)
	r.stop()
	assert.NotContains(t, r.Summary(), "budget")
}

func TestALimitRefusesWhatItCannotCount(t *testing.T) {
	t.Parallel()
	server := serve(t, sayUsage)
	limited := newRig(t, Config{Routes: Routes{MaxTokens: 1000}, Provider: at(server.URL)})
	unlimited := newRig(t, Config{Provider: at(server.URL)})
	for _, c := range [][2]string{
		{"/messages/batches", "{}"}, {"/batches", "{}"}, {"/models/m:batchGenerateContent", "{}"}, {"/fine_tuning/jobs", "{}"},
		{"/responses", `{"background": true}`}, {"/responses", `{"backgroun\u0064": true, "Background": false}`}, {"/responses", "\x1f\x8b"},
	} {
		assert.Contains(t, readBody(limited.postBody(c[0], c[1])), "Network.MaxTokens cannot count", c)
		assert.Equal(t, usageEvent, readBody(unlimited.postBody(c[0], c[1])), c)
	}
	assert.Equal(t, usageEvent, readBody(limited.postBody("/responses", `{"background": false, "input": {"background": true}}`)))
}

func TestModelsAreReachedOnlyPastTheMeter(t *testing.T) {
	t.Parallel()
	server := serveTLS(t, sayHost)
	address := "https://" + named(contract.HostName, server)
	status, _ := newRig(t, Config{Routes: Routes{Proxy: true}, Provider: at(server.URL)}).get(address)
	assert.Contains(t, status, "not on the allowlist")

	vertex := named("us-east5-aiplatform.googleapis.com", server)
	r := newRig(t, Config{Routes: Routes{Proxy: true, MaxTokens: 9, Allow: append(allowing("*.googleapis.com", server), named("localhost", server))}, Provider: at(server.URL)})
	for _, address := range []string{address, server.URL, "https://" + vertex} {
		status, _ := r.get(address)
		assert.Contains(t, status, "Network.MaxTokens cannot count calls to", address)
	}
	status, _ = r.get("https://" + named("storage.googleapis.com", server))
	assert.Equal(t, "200 OK", status)
}

func TestALoginIsTunnelledAndNeverRelayed(t *testing.T) {
	t.Parallel()
	server := serveTLS(t, sayHost)
	r := newRig(t, Config{Routes: Routes{Proxy: true, AgentLogin: allowing("login.example", server)}})
	resp, err := r.client(serviceProxy).Get("https://" + named("login.example", server))
	require.NoError(t, err)
	assert.Equal(t, named("login.example", server), readBody(resp))
	assert.True(t, resp.TLS.PeerCertificates[0].Equal(server.Certificate()))

	status, _ := r.raw(serviceProvider, "GET /models HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer sk-ant-oat01-x\r\n\r\n")
	assert.Contains(t, status, "does not relay a subscription's login")
}

type fullDisk struct{}

func (fullDisk) Load() (Usage, error) { return Usage{}, nil }
func (fullDisk) Save(Usage) error     { return errors.New("no space left") }

func TestACallThatCannotBeRecordedIsNotMade(t *testing.T) {
	t.Parallel()
	server := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the call was made") })
	r := newRig(t, Config{Routes: Routes{MaxTokens: 1000}, Provider: at(server.URL), Ledger: fullDisk{}})
	assert.Contains(t, readBody(r.post("/messages")), "cannot be kept: no space left")
}
