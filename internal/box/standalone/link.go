package standalone

// This file connects to the box. boxhelper/link.py and closed.py have the other side.

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

const (
	// greeting precedes the header, and has the version of all that this file says and expects.
	greeting = "boxbuild gateway 1\n"
	// checkGreeting is the box's answer in place of the relay's, while it checks its policy.
	checkGreeting = "boxbuild check 1\n"

	// The pause between attempts is a tenth of the time without a connection, within these bounds.
	minPause, maxPause = 20 * time.Millisecond, time.Second
	// quietTime is how long the box may take to come up before that is reported.
	quietTime = 10 * time.Second

	lookupTimeout = 15 * time.Second
	// connectTimeout is short, since packets are dropped until a new Pod's rules are in place, and TCP backs off.
	connectTimeout = 2 * time.Second
	answerTimeout  = helper.RelayTimeout / 2
	// silentTime is how long a box may acknowledge nothing before it counts as gone.
	silentTime = 20 * time.Second
)

type header struct {
	Services    []string `json:"services"`
	Certificate string   `json:"certificate"`
	// Address is the gateway's own. The one that the box sees as its peer may have been translated.
	Address string   `json:"address"`
	Probes  []uint16 `json:"probes"`
}

// link is the connection to one box.
type link struct {
	relay       string
	sameNetwork bool
	probes      []uint16
	// gateway is nil for a box that only checks its policy.
	gateway       *gateway.Gateway
	note          func(string)
	moveListeners func([]helper.Listener) []helper.Listener
}

// keep connects, and again whenever the connection ends, until ctx does.
func (l *link) keep(ctx context.Context) {
	for since, quiet := time.Now(), false; ctx.Err() == nil; {
		err := l.connect(ctx)
		if err == nil {
			// A box that needs no gateway does not listen after its check.
			since, quiet = time.Now(), l.gateway == nil
		} else if !quiet && time.Since(since) > quietTime && ctx.Err() == nil {
			quiet = true
			l.note(fmt.Sprintf("waiting for the box, which may be starting or may have ended: %v", err))
		}
		wait.For(ctx, min(max(time.Since(since)/10, minPause), maxPause))
	}
}

// connect serves one connection. It fails only if the box never answered.
func (l *link) connect(ctx context.Context) error {
	conn, err := l.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	_ = conn.SetDeadline(time.Now().Add(answerTimeout))
	if _, err := conn.Write(l.header(conn.LocalAddr().(*net.TCPAddr))); err != nil {
		return err
	}
	in := bufio.NewReader(conn)
	answer, err := in.Peek(len(checkGreeting))
	if err != nil {
		return fmt.Errorf("no answer from the relay at %s, whose log may say why: %w", l.relay, err)
	}
	_ = conn.SetDeadline(time.Time{})

	switch {
	case string(answer) == checkGreeting:
		// The echo tells the box that the probes' silence is not that of a gateway that has gone.
		_, _ = in.Discard(len(answer))
		_, _ = io.Copy(conn, in)
		return nil
	case l.gateway == nil:
		return errors.New("the box has a relay, and its settings give it no network")
	}
	return l.gateway.Serve(ctx, struct {
		io.Reader
		io.WriteCloser
	}{in, conn})
}

func (l *link) header(own *net.TCPAddr) []byte {
	h := header{Address: own.IP.String(), Probes: l.probes}
	if l.gateway != nil {
		listeners := l.gateway.Listeners()
		if l.moveListeners != nil {
			listeners = l.moveListeners(listeners)
		}
		h.Services, h.Certificate = helper.ListenerArgs(listeners), l.gateway.Certificate()
	}
	encoded, _ := json.Marshal(h) // Plain data always encodes.
	return fmt.Appendf(nil, "%s%s\n", greeting, encoded)
}

// dial looks the name up each time, since a box that is made anew may have another address.
func (l *link) dial(ctx context.Context) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(l.relay)
	if !l.sameNetwork && net.ParseIP(host) == nil {
		if host, err = inOwnNamespace(host, resolverSettings); err != nil {
			return nil, err
		}
	}
	lookupCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupHost(lookupCtx, host)
	dialer := net.Dialer{
		Timeout:         connectTimeout,
		Control:         setUserTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: 2 * time.Second},
	}
	for _, addr := range addrs {
		if l.sameNetwork && !onOwnNetwork(net.ParseIP(addr)) {
			err = fmt.Errorf("%s resolves to %s, which is on none of the gateway's networks", host, addr)
		} else if conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(addr, port)); err == nil {
			break
		}
	}
	return conn, err
}

const resolverSettings = "/etc/resolv.conf"

// A kubelet puts the Pod's namespace first.
var namespaceDomain = text.Regexp(`(?m)^search[ \t]+([a-z0-9-]+\.svc\.\S+?)\.?(\s|$)`)

// inOwnNamespace returns the absolute name of a Service. If that is missing, a resolver would try
// a short name in the node's domains and in the root, and whoever answered there would be served.
func inOwnNamespace(service, resolverFile string) (string, error) {
	settings, err := files.ReadText(resolverFile, maxSettings)
	if err != nil {
		return "", err
	}
	found := namespaceDomain().FindStringSubmatch(settings)
	if found == nil {
		return "", fmt.Errorf("the first search domain in %s is not a namespace, so the Service %s is not looked up; the gateway's Pod needs the dnsPolicy ClusterFirst", resolverFile, service)
	}
	return service + "." + found[1] + ".", nil
}

func onOwnNetwork(ip net.IP) bool {
	own, _ := net.InterfaceAddrs() // Without the list, nothing is.
	return !ip.IsLoopback() && slices.ContainsFunc(own, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.Contains(ip)
	})
}
