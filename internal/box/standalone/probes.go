package standalone

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
)

// probeGreeting is no longer than checkGreeting, so that a forged datagram gains its sender nothing.
const probeGreeting = "boxbuild probe 1\n"

// probePorts leaves out the ports that are published, where the box's own server answers.
func probePorts(s plan.GatewaySettings) []uint16 {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s.Probes))), func(probe uint16) bool {
		return slices.ContainsFunc(s.Network.Ports, func(p gateway.Port) bool { return strings.HasSuffix(p.Host, fmt.Sprint(":", probe)) })
	})
}

// listenForProbes greets whoever reaches one of the ports, by TCP or UDP. Each socket has one
// goroutine, which keeps nothing and never waits for a caller.
func listenForProbes(ports []uint16) (closeAll func(), err error) {
	var sockets []io.Closer
	closeAll = func() {
		for _, socket := range sockets {
			_ = socket.Close()
		}
	}
	listen := func(address string) error {
		stream, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		sockets = append(sockets, stream)
		go untilClosed(func() error { return greetConnection(stream) })
		datagrams, err := net.ListenPacket("udp", address)
		if err != nil {
			return err
		}
		sockets = append(sockets, datagrams)
		go untilClosed(func() error { return greetDatagram(datagrams) })
		return nil
	}
	for _, port := range ports {
		if err := listen(fmt.Sprint(":", port)); err != nil {
			closeAll()
			if errors.Is(err, os.ErrPermission) {
				err = fmt.Errorf("%w; the gateway's Pod needs the sysctl net.ipv4.ip_unprivileged_port_start=0", err)
			}
			return nil, fmt.Errorf("cannot open port %d, with which the box checks its NetworkPolicy: %w", port, err)
		}
	}
	return closeAll, nil
}

func untilClosed(step func() error) {
	for {
		if err := step(); errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Out of descriptors, which is temporary.
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func greetConnection(listener net.Listener) error {
	conn, err := listener.Accept()
	if err == nil {
		_, _ = io.WriteString(conn, probeGreeting)
		_ = conn.Close()
	}
	return err
}

func greetDatagram(socket net.PacketConn) error {
	var buffer [len(checkGreeting) + 1]byte
	n, from, err := socket.ReadFrom(buffer[:])
	if err == nil && string(buffer[:n]) == checkGreeting {
		_, _ = socket.WriteTo([]byte(probeGreeting), from)
	}
	return err
}
