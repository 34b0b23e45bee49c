package cli

import (
	"cmp"
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"
	"github.com/docker/go-units"

	"boxbuild/runtime"
)

// memoryValue is a size in docker's spelling, where 1g is 1 GiB.
type memoryValue int64

func (m *memoryValue) String() string { return strconv.FormatInt(int64(*m), 10) }
func (*memoryValue) Type() string     { return "SIZE" }

func (m *memoryValue) Set(s string) error {
	size, err := units.RAMInBytes(s)
	// Far beyond any machine, and well short of where the parser overflows.
	if err != nil || size < 0 || size > units.PiB {
		return errors.New("write a size such as 512m or 8g")
	}
	*m = memoryValue(size)
	return nil
}

// maxPortRange is modest because the engine starts a process for each port.
const maxPortRange = 256

// parsePorts reads docker's spelling, except that a port alone is published
// under its own number and not a random one.
func parsePorts(arg string) ([]runtime.Port, error) {
	if ip, port, ok := strings.Cut(arg, ":"); ok && strings.Contains(ip, ".") && !strings.Contains(port, ":") {
		arg = ip + "::" + port
	}
	mappings, err := nat.ParsePortSpec(arg)
	if err != nil {
		return nil, err
	}
	if len(mappings) > maxPortRange {
		return nil, errors.New("a range may have at most " + strconv.Itoa(maxPortRange) + " ports")
	}
	var ports []runtime.Port
	for _, m := range mappings {
		host, err := strconv.ParseUint(cmp.Or(m.Binding.HostPort, m.Port.Port()), 10, 16)
		if err != nil {
			return nil, errors.New("the two ranges differ in length")
		}
		if m.Port.Proto() == "sctp" {
			return nil, errors.New("only tcp and udp can be published")
		}
		ip, _ := netip.ParseAddr(m.Binding.HostIP) // nat has checked it, and none is loopback
		ports = append(ports, runtime.Port{HostIP: ip, Host: uint16(host), Box: uint16(m.Port.Int()), UDP: m.Port.Proto() == "udp"})
	}
	return ports, nil
}
