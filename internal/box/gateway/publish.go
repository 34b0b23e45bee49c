package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"boxbuild/internal/box/gateway/mux"
	"boxbuild/internal/fault"
)

// Port is a TCP port of the box that is published on the host. The engine cannot
// do that for a container with no network, so the gateway does.
type Port struct {
	// Host is the address to listen on, such as "127.0.0.1:8000".
	Host string `json:"host"`
	Box  uint16 `json:"box"`
}

// inbound is a connection to a published port.
type inbound struct {
	conn net.Conn
	port uint16
}

// listen publishes a port for the gateway's lifetime. While there is no relay, connections wait.
func (g *Gateway) listen(port Port) error {
	// With plain "tcp", 0.0.0.0 would take IPv6 as well.
	network := "tcp4"
	if strings.HasPrefix(port.Host, "[") {
		network = "tcp6"
	}
	listener, err := net.Listen(network, port.Host)
	another := fault.Field("Spec.Ports").Is(fmt.Sprint("PORT:", port.Box))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fault.Of(fault.ErrConflict, "%s is taken; choose another port of the host with %s", port.Host, another)
	} else if err != nil {
		return fault.Errorf("cannot publish port %d: %w; choose another port of the host with %s", port.Box, err, another)
	}
	g.listeners = append(g.listeners, listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // Out of descriptors, which is temporary.
				time.Sleep(100 * time.Millisecond)
				continue
			}
			select {
			case g.inbounds <- inbound{conn, port.Box}:
			case <-g.closed:
				_ = conn.Close()
			}
		}
	}()
	return nil
}

func (g *Gateway) serveInbound(ctx context.Context, v inbound, session *mux.Session) {
	e := newEntry(kindPublished)
	defer g.log.record(e)
	e.Target = target{host: "localhost", port: v.port}.String()
	box, err := session.Open(v.port)
	e.err = err
	if err != nil {
		_ = v.conn.Close()
		return
	}
	splice(ctx, box, v.conn, e)
}
