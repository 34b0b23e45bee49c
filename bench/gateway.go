package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

const directly = "from the host"

func (l *lab) gateway() {
	l.needStockImage()
	dir := l.workspace()
	run := []string{"run", "--workspace", dir}
	l.output(boxbuild, append(run, "true")...)

	r := l.row("a reply's first byte through the gateway", "ms", target{Peer: directly, Plus: 10})
	r.try(func() { l.firstByte(r, run) })
	r = l.row("1 GB through the gateway, over TLS", "MB/s", target{Plus: 300, AtLeast: true})
	r.try(func() { l.download(r, run, "") })
	r = l.row("1 GB through the gateway, which ends the TLS", "MB/s", target{Plus: 250, AtLeast: true})
	r.try(func() { l.download(r, run, "GET ") })
}

// download counts the whole command, with the start and removal of its box. methods start the server's entry.
func (l *lab) download(r *row, run []string, methods string) {
	const megabytes = 1000
	size := strconv.Itoa(megabytes * 1e6)
	server := l.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", size)
		chunk := make([]byte, 1e6)
		for range megabytes {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}))
	defer server.stop()

	curl := []string{"curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download}"}
	commands := map[string][]string{
		ours:     slices.Concat([]string{boxbuild}, run, []string{"--allow", methods + server.fromBox}, curl, []string{"https://" + server.fromBox}),
		directly: append(curl, "--noproxy", "*", "--cacert", server.ca, "https://"+server.fromHost),
	}
	for round := range l.rounds {
		for _, who := range rotated([]string{ours, directly}, round) {
			start := time.Now()
			expect(output(server.trustedBy(l.command(commands[who][0], commands[who][1:]...))), size)
			r.add(who, megabytes/time.Since(start).Seconds())
		}
	}
}

// firstByte calls a provider that is slow to finish, so a gateway that buffered
// the stream would show that whole wait.
func (l *lab) firstByte(r *row, run []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {}\n\n")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(100 * time.Millisecond)
		_, _ = io.WriteString(w, `data: {"usage":{"prompt_tokens":10,"completion_tokens":5}}`+"\n\n")
	}))
	defer server.Close()

	// It times the body's first byte, where curl would time the head's.
	const script = `
import http.client, sys, time
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request("POST", "/chat/completions", b"{}")
    reply = connection.getresponse()
    assert reply.read(1) == b"d"
    print((time.perf_counter() - start) * 1000)
    reply.read()
`
	repeats := strconv.Itoa(l.repeats)
	for who, samples := range map[string]string{
		directly: l.output("python3", "-c", script, server.Listener.Addr().String(), repeats),
		ours: l.output(boxbuild, append(run, "--provider", "custom", "--provider-url", server.URL,
			"-e", "BOXBUILD_PROVIDER_KEY=a-key-that-replies-are-searched-for", "python3", "-c", script, "127.0.0.1:31281", repeats)...),
	} {
		for sample := range strings.FieldsSeq(samples) {
			r.add(who, must(strconv.ParseFloat(sample, 64)))
		}
	}
}
