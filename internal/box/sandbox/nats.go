package sandbox

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

const maxNATSURL = 4096

// natsPorts has the default port of each scheme.
var natsPorts = map[string]string{"nats": "4222", "tls": "4222", "ws": "80", "wss": "443"}

// natsAddress is a list of NATS servers as a box must address them.
type natsAddress struct {
	url string
	// masked has no credentials, and so is safe for a record or a message.
	masked string
	// servers has each as HOST:PORT.
	servers []string
	// moved says that a loopback host was replaced.
	moved bool
}

func parseNATS(list string) (natsAddress, error) {
	var a natsAddress
	if list == "" {
		return a, nil
	}
	// The address is not shown, since it may hold a password.
	refuse := func(why string) (natsAddress, error) {
		return natsAddress{}, fault.Invalid("the NATS URL %s; write it as nats://HOST[:PORT], with special characters of a password percent-encoded", why)
	}
	if len(list) > maxNATSURL {
		return refuse("is over 4096 bytes")
	}
	var urls, masked []string
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		switch {
		case err != nil || u.Hostname() == "" || u.RawQuery+u.Fragment != "" || strings.Contains(u.Path, "@"):
			return refuse("cannot be read")
		case natsPorts[u.Scheme] == "":
			return refuse("has a scheme other than nats, tls, ws or wss")
		}
		if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
			return refuse("has a port outside 1 to 65535")
		}
		if meansThisMachine(u.Hostname()) {
			u.Host, a.moved = strings.TrimSuffix(net.JoinHostPort(contract.HostName, u.Port()), ":"), true
		}
		urls = append(urls, u.String())
		a.servers = append(a.servers, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), natsPorts[u.Scheme])))
		// A user with no password is a token, so all of it is secret.
		if u.User != nil {
			u.User = url.User("xxxxx")
		}
		masked = append(masked, u.String())
	}
	a.url, a.masked = strings.Join(urls, ","), strings.Join(masked, ",")
	return a, nil
}

func meansThisMachine(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback() || addr.IsUnspecified()
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
