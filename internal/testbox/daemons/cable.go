package daemons

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"

	"boxbuild/internal/testbox"
)

// cable joins this machine to a daemon's network namespace, and goes away with that.
type cable struct {
	name      string
	near, far net.IP
}

// newCable picks a /30 of the range that is set aside for tests of networks.
func newCable() cable {
	n := rand.IntN(1 << 14)
	return cable{fmt.Sprint("boxbuild", n), net.IPv4(198, 19, byte(n>>6), byte(n<<2+1)), net.IPv4(198, 19, byte(n>>6), byte(n<<2+2))}
}

func (c cable) plugInto(d *Daemon) {
	d.t.Helper()
	const script = `ip link add "$1" type veth peer name eth0 netns "$2"
ip address add "$3/30" dev "$1"; ip link set "$1" up
nsenter --target "$2" --net sh -ec "ip address add $4/30 dev eth0; ip link set eth0 up"`
	testbox.Must(d.t, exec.Command("sh", "-ec", script, "sh", c.name, strconv.Itoa(d.process.Pid), c.near.String(), c.far.String()))
}

func (d *Daemon) networkFile() string { return fmt.Sprintf("/proc/%d/ns/net", d.process.Pid) }

// inNetwork prepares a command in the daemon's network namespace.
func (d *Daemon) inNetwork(argv ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + d.networkFile()}, argv...)...)
}
