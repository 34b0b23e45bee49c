package contract

// HostName is the host's name in a box, where "localhost" is the box itself.
const HostName = "host.docker.internal"

// What an export assumes of the gateway's image, which has boxbuild itself.
const (
	// GatewayProgram is the image's entrypoint, and GatewayVerb the argument that makes it a gateway.
	GatewayProgram = "/boxbuild"
	GatewayVerb    = "gateway"
	// GatewayHasKeeper is the flag of an editor's gateway, and GatewayJoinKeeper that with which its keeper connects.
	GatewayHasKeeper  = "has-keeper"
	GatewayJoinKeeper = "join-keeper"
	// LabelGateway has the SHA-256 of that program.
	LabelGateway = "boxbuild.gateway"

	// GatewayConfig is a folder with GatewaySettings, and with GatewayCertificates if the image's are not enough.
	GatewayConfig       = "/etc/boxbuild"
	GatewaySettings     = "gateway.json"
	GatewayCertificates = "certificates"
	// GatewayKeys is a folder with a file for each credential.
	GatewayKeys = "/run/boxbuild"
	// GatewayState is a folder that outlasts a restart of the gateway, and that any uid can write.
	GatewayState = Scratch

	// RelayPort is where the relay of an exported box waits for its gateway.
	RelayPort = 31282
)

// The labels by which boxbuild finds the objects of a box in a cluster.
const (
	// LabelInstance has the box's name, and LabelRole says which of its Pods an object belongs to.
	LabelInstance = "app.kubernetes.io/instance"
	LabelRole     = "app.kubernetes.io/name"
	// LabelExport holds the version of the objects' names, and of what the claims hold.
	LabelExport = "boxbuild.export"
)

// SendingMark is in a Pod's workspace from before the first file of a clone until after the last.
const SendingMark = ".boxbuild-sending"

// The keys of the ConfigMap from which the commands on a clone learn about an exported box.
const (
	// TaskPod is the Pod in which they work on its workspace.
	TaskPod = "pod.json"
	// TaskWithheld says which files a run with the export's settings would not show the box.
	TaskWithheld = "withheld.json"
)
