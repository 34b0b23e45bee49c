package plan

// GatewaySettings are all that a gateway in a container of its own needs, but for its credentials.
type GatewaySettings struct {
	// Version is the plan's.
	Version int     `json:"v"`
	Network Network `json:"network"`
	// Relay is the HOST:PORT of the box's relay. The gateway connects to it, and takes no connection
	// that would serve a box, so nothing else can use it.
	Relay string `json:"relay"`
	// SameNetwork says that the relay is on a network that the gateway has an address in. While the box
	// is stopped, an engine passes its name on to outside servers, whose answer could be any machine.
	// Without it, a name is that of a Service in the gateway's own namespace.
	SameNetwork bool `json:"sameNetwork,omitempty"`
	// SecretSources says that the network's sources are not here, but among the credentials.
	SecretSources bool `json:"secretSources,omitempty"`
	// Host is the name that stands for the loopback of the user's machine. With none, that is out of reach.
	Host string `json:"host,omitempty"`
	// Probes are ports on which the gateway greets whoever connects. A box that is closed cannot.
	Probes []uint16 `json:"probes,omitempty"`
}
