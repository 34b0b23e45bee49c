package standalone

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/provider"
	"boxbuild/internal/testbox"
)

func allowing(entries ...string) plan.Network {
	return plan.Network{Mode: plan.Allowlist, Routes: gateway.Routes{Proxy: true, Allow: entries}}
}

// withProvider has a provider on the host's loopback that charges 100 tokens a call, and returns the keys that it got.
func (r *rig) withProvider() (call request, keys *testbox.Buffer) {
	keys = new(testbox.Buffer)
	port := r.serveAt(userHost, false, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprintln(keys, req.Header.Get("Authorization"))
		_, _ = io.WriteString(w, `data: {"type":"message_delta","usage":{"input_tokens":95,"output_tokens":5}}`+"\n")
	})
	n := &r.settings.Network
	n.Provider.URL, n.RelaysProvider, n.HasKey = fmt.Sprintf("http://localhost:%d/v1", port), true, true
	r.save()
	var env gateway.Env
	env.HideKey("KEY", "any")
	return request{r.client("provider"), "POST", "http://provider/messages", env.Get("KEY")}, keys
}

func TestTheGatewayWaitsForItsKeyAndFollowsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	call, keys := r.withProvider()
	variable := provider.Default.KeyVariable
	r.startHelper(helper.AcceptGateway())
	stop := r.startGateway()
	r.await("has no "+variable, &r.notes)
	assert.NoFileExists(t, r.path("gate"))

	r.write("keys/"+variable, "the-first-key\n")
	r.awaitGate(true)
	assert.Regexp(t, "^200 ", call.String())
	assert.Equal(t, "Bearer the-first-key\n", keys.String())
	assert.Equal(t, 1, strings.Count(r.notes.String(), "has no "))

	r.takeKeys(map[string]string{})
	r.awaitGate(false)
	r.takeKeys(map[string]string{variable: "the-second-key"})
	r.awaitGate(true)
	assert.Regexp(t, "^200 ", call.String())
	assert.Equal(t, "Bearer the-first-key\nBearer the-second-key\n", keys.String())

	stop()
	assert.Contains(t, r.notes.String(), "200 tokens in 2 calls")
	assert.Equal(t, 2, strings.Count(r.log.String(), `"kind":"provider"`))
	assert.NotContains(t, r.log.String()+r.notes.String(), "-key")
}

func TestARestartGivesNoNewTokens(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	r.settings.Network.MaxTokens = 150
	call, _ := r.withProvider()
	r.takeKeys(map[string]string{provider.Default.KeyVariable: "the-key"})
	relay, stop := r.start()
	assert.Regexp(t, "^200 ", call.String())
	stop()
	assert.Equal(t, 0, relay.terminate())

	r.start()
	assert.Regexp(t, "^200 ", call.String())
	assert.Regexp(t, "^400 .*has used up its budget", call.String())
}

func TestSecretsRulesAndNamesWorkAsOnTheHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	var tokens testbox.Buffer
	secured := r.serveAt(userHost, true, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(&tokens, req.Header.Get("Authorization"))
	})
	api, site := fmt.Sprint("host.docker.internal:", secured), fmt.Sprint("host.docker.internal:", r.serveAt(userHost, false, say("the site")))
	r.settings.Network.Allow = []string{"GET " + api + "/open/**", site}
	r.settings.Network.Secrets = []gateway.Secret{{Name: "TOKEN", Hosts: []string{api}}}
	r.save()
	r.takeKeys(map[string]string{"TOKEN": "the-real-token"})
	_, stop := r.start()

	assert.Equal(t, "200 ", request{r.client("proxy"), "GET", "https://" + api + "/open/a", gateway.Placeholder("TOKEN")}.String())
	assert.Equal(t, "Bearer the-real-token", tokens.String())
	assert.Regexp(t, "^403 .*export the box again: boxbuild allow --save 'GET "+api+"/closed'", r.get("https://"+api+"/closed").String())

	inBox := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", local(r.dnsPort)) }}
	byName := &http.Client{Transport: &http.Transport{DialContext: (&net.Dialer{Resolver: inBox}).DialContext, DisableKeepAlives: true}}
	assert.Equal(t, "200 the site", request{byName, "GET", "http://" + strings.Replace(site, "host.docker.internal", "ip-127-0-0-1.", 1), ""}.String())

	stop()
	assert.Contains(t, r.notes.String(), "the gateway refused:\n    1x no rule for "+api)
}

func TestTheGatewaysOwnLoopbackIsNeverReached(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{userHost: "^502 .*" + userHost + ".*refused", "": "^403 .*the user's own machine"} {
		r := newRig(t, allowing())
		port := r.serveAt("127.0.0.1", false, say("the gateway's own"))
		r.settings.Host, r.settings.Network.Allow = host, []string{fmt.Sprint("localhost:", port)}
		r.settings.Network.Provider.URL, r.settings.Network.RelaysProvider = fmt.Sprint("http://127.0.0.1:", port), true
		r.save()
		r.start()
		for _, name := range []string{"localhost", "127.0.0.1", "host.docker.internal"} {
			assert.Regexp(t, want, r.get(fmt.Sprint("http://", name, ":", port)).String())
		}
		assert.Regexp(t, want, request{r.client("provider"), "GET", "http://provider/models", ""}.String())
	}
}

func TestTheProxyComesFromTheKeys(t *testing.T) {
	r := newRig(t, allowing("192.0.2.1"))
	t.Setenv("HTTP_PROXY", fmt.Sprint("http://", userHost, ":", r.serveAt(userHost, false, say("the environment's"))))
	// The user's own proxy is on the user's loopback.
	r.takeKeys(map[string]string{"ALL_PROXY": fmt.Sprint("http://localhost:", r.serveAt(userHost, false, say("the company's")))})
	r.start()
	assert.Equal(t, "200 the company's", r.get("http://192.0.2.1/").String())
}

func TestNewSettingsTakeEffectAndInvalidOnesStopTheServing(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	first := fmt.Sprint("host.docker.internal:", r.serveAt(userHost, true, say("first")))
	second := fmt.Sprint("host.docker.internal:", r.serveAt(userHost, true, say("second")))
	r.settings.Network.Allow = []string{"GET " + first}
	r.save()
	_, stop := r.start()
	// These clients go on trusting only the first gateway's CA.
	getFirst, getSecond := r.get("https://"+first), r.get("https://"+second)
	assert.Equal(t, "200 first", getFirst.String())
	assert.Regexp(t, "^403 ", getSecond.String())

	r.settings.Network.Allow = []string{"GET " + second}
	r.save()
	r.await("200 second", getSecond)
	assert.Regexp(t, "^403 ", getFirst.String())

	r.write("config/"+contract.GatewaySettings, `{"v": 1, "deny": ["all"]}`)
	r.awaitGate(false)
	r.await(`unknown field "deny"`, &r.notes)
	r.save()
	r.await("200 second", getSecond)

	stop()
	assert.Contains(t, r.notes.String(), first+" is not on the allowlist")
	assert.Contains(t, r.notes.String(), second+" is not on the allowlist")
}

func TestAPublishedPortLeadsIntoTheBox(t *testing.T) {
	t.Parallel()
	r := newRig(t, plan.Network{Mode: plan.None})
	published := freePort(t)
	r.settings.Network.Ports = []gateway.Port{{Host: local(published), Box: uint16(r.serveAt("127.0.0.1", false, say("the box's server")))}}
	r.settings.Probes = []uint16{published}
	r.save()
	r.start()
	assert.Equal(t, "200 the box's server", request{http.DefaultClient, "GET", "http://" + local(published), ""}.String())
}

func TestStrayConnectionsDoNotHoldUpTheRelay(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	r.write("gate", "left by a relay that was killed")
	relay := r.startHelper(helper.AcceptGateway())
	r.awaitGate(false)
	for _, sent := range []string{"", "GET / HTTP/1.1\r\n\r\n", "boxbuild", greeting + "[]\n", greeting + "{", "boxbuild gateway 2\n"} {
		var conn net.Conn
		require.Eventually(t, func() (ok bool) {
			conn, _ = net.Dial("tcp", local(r.relayPort))
			return conn != nil
		}, timeout, tick)
		t.Cleanup(func() { _ = conn.Close() })
		_, err := io.WriteString(conn, sent)
		require.NoError(t, err)
	}
	r.await("another version", &relay.out)
	r.startGateway()
	r.awaitGate(true)
	assert.Equal(t, 0, relay.terminate())
	assert.NoFileExists(t, r.path("gate"))
	assert.Equal(t, 1, strings.Count(relay.out.String(), "\n"), relay.out.String())
}

func TestARelayOnAnotherNetworkIsNotDialled(t *testing.T) {
	t.Parallel()
	port := newRig(t, allowing()).serveAt("127.0.0.1", false, say(""))
	_, err := (&link{relay: local(uint16(port)), sameNetwork: true}).dial(t.Context())
	assert.ErrorContains(t, err, "on none of the gateway's networks")
}

func TestABoxThatReachesAProbeIsNotStarted(t *testing.T) {
	t.Parallel()
	r := newRig(t, plan.Network{Mode: plan.None})
	probe := freePort(t)
	r.settings.Probes = []uint16{probe}
	r.save()
	stop := r.startGateway()
	check := r.startHelper(helper.CheckClosed(), "0")
	assert.Equal(t, 1, check.exitCode())
	assert.Regexp(t, fmt.Sprintf(`(?s)not started.*%[1]d/TCP, %[1]d/UDP.*does not enforce NetworkPolicy.*--accept unenforced-policy`, probe), check.out.String())
	stop()
	assert.Empty(t, r.log.String())
}

// keepLink connects a link that names a probe port, and leaves that port to the test.
func (r *rig) keepLink(probe uint16) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	go (&link{relay: r.settings.Relay, probes: []uint16{probe}, note: func(string) {}}).keep(ctx)
	return cancel
}

func TestABoxThatOnlyAMeshAnswersIsStarted(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	stop := r.keepLink(uint16(r.serveAt("127.0.0.1", false, say(""))))
	check := r.startHelper(helper.CheckClosed())
	assert.Equal(t, 0, check.exitCode())
	assert.Empty(t, check.out.String())
	stop()
}

// greetOnce is a probe port that closes after its first caller, and then calls next.
func greetOnce(t *testing.T, next func()) uint16 {
	port := freePort(t)
	listener, err := net.Listen("tcp", local(port))
	require.NoError(t, err)
	go func() {
		assert.NoError(t, greetConnection(listener))
		assert.NoError(t, listener.Close())
		next()
	}()
	return port
}

func TestAPolicyThatComesLateIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	reached := make(chan struct{})
	r.keepLink(greetOnce(t, func() { close(reached) }))
	check := r.startHelper(helper.CheckClosed())
	<-reached
	assert.Equal(t, 0, check.exitCode(), check.out.String())
}

func TestAGatewayThatHasGoneIsNotTakenForAPolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t, plan.Network{Mode: plan.None})
	reached := make(chan struct{})
	stop := r.keepLink(greetOnce(t, func() { close(reached) }))
	check := r.startHelper(helper.CheckClosed(), "2")
	<-reached
	stop()
	r.settings.Probes = []uint16{freePort(t)}
	r.save()
	r.startGateway()
	assert.Equal(t, 1, check.exitCode(), check.out.String())
}

func TestAProbePortThatIsTakenIsAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	r.settings.Probes = []uint16{uint16(r.serveAt("127.0.0.1", false, say("")))}
	r.save()
	assert.ErrorContains(t, Run(t.Context(), r.options()), fmt.Sprint("cannot open port ", r.settings.Probes[0]))
}

func TestACommandWaitsForTheWholeClone(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing())
	for _, folder := range []string{"lost+found/kept", "a mount point"} {
		require.NoError(t, os.MkdirAll(r.path("workspace", folder), 0o755))
	}
	command := r.startHelper(helper.AfterClone("shop"), "sh", "-c", `ls -A "$RIG/workspace"; echo "$PATH"`)
	r.await("boxbuild work send shop", &command.out)
	assert.Equal(t, 143, command.terminate())

	r.write("workspace/"+contract.SendingMark, "")
	r.write("workspace/pyproject.toml", "")
	command = r.startHelper(helper.AfterClone("shop"), "sh", "-c", `ls -A "$RIG/workspace"; echo "$PATH"`)
	r.await("boxbuild work send shop", &command.out)
	require.NoError(t, os.Remove(r.path("workspace", contract.SendingMark)))
	assert.Equal(t, 0, command.exitCode())
	assert.Contains(t, command.out.String(), "pyproject.toml\n"+contract.Libexec+"/shims:")
}
