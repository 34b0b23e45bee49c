package testbox

import "net"

// BridgeAddress is what host.docker.internal leads to: the bridge on Linux, and
// loopback for an engine in a VM.
func BridgeAddress() string {
	if bridge, err := net.InterfaceByName("docker0"); err == nil {
		addrs, _ := bridge.Addrs()
		for _, addr := range addrs {
			if ip, ok := addr.(*net.IPNet); ok && ip.IP.To4() != nil {
				return ip.IP.String()
			}
		}
	}
	return "127.0.0.1"
}
