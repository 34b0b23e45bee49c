package runtime

import (
	"cmp"
	"net/netip"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/plan"
)

// Spec says what a box is given. Only Image is required. All else of the host is withheld.
type Spec struct {
	// Image is the reference of an image that the engine holds.
	Image string
	// Env is added to the image's environment. GIT_USER_NAME and GIT_USER_EMAIL
	// become git's identity.
	Env map[string]string
	// User is UID[:GID], "box" or "root". The default is the owner of the mounted
	// folder. Root has no capabilities either.
	User    string
	Limits  Limits
	Ports   []Port
	Network Network
	// Runtime names one of the engine's OCI runtimes, such as gVisor's runsc, for the
	// box and its services. The default is the engine's.
	Runtime string
	// Services run beside the box, by their names.
	Services map[string]Service
	// Setup prepares the project, in order, once the services answer.
	Setup []SetupStep

	// WritableGit lets the box change the hooks and configuration of mounted git
	// repositories, which the host's git would run, and turns off the report of
	// such changes.
	WritableGit bool
	// Hidden names host files that the box finds empty and read-only, where they lie
	// inside a mounted folder, unless git has their content. Secret files that git does
	// not track, such as .env and private keys, are hidden without being named.
	Hidden []string
	// Hide does the same for what these gitignore patterns match in each mounted folder,
	// tracked or not. One that starts with "!" shows a file. A hidden folder shows its
	// files' names, and no more. More than 500 files are refused.
	Hide []string
	// HideUnder has further patterns, each list relative to a real folder of the host,
	// such as a project's root. That may lie inside a mounted folder, or above one.
	HideUnder map[string][]string
	// ReadOnly names host files and folders that the box can neither change nor
	// move, where they exist inside a mounted folder.
	ReadOnly []string
	// Expendable has gitignore patterns, relative to each mounted folder, for files that the box
	// may change or delete without undo. All else has a checkpoint, or is read-only.
	Expendable []string
	// Private names folders that are replaced by volumes, which are kept with the box's state:
	// relative to the workspace or to each repository, or as "~/PATH". A venv that
	// the host made is private without being named.
	//
	// A relative one may be a pattern, with * within a name and ** for any depth, as in
	// "**/node_modules". When the box is made, that matches the folders that exist, and those
	// that are missing beside a package's manifest. It matches none that git tracks, and
	// none inside a folder that a .gitignore names.
	Private []string
	// WritableHome gives the box a home folder that it can write, kept with its state. The agent's
	// configuration and the image's other files there stay read-only. Package project sets it where there is
	// a boxbuild.toml. It has no effect on an image of an earlier release, or one with another entrypoint.
	WritableHome bool
	// Mounts are further folders of the host.
	Mounts []Mount
	// Certificates holds, in PEM, CA certificates to trust beside the image's own.
	Certificates []byte
	// TimeZone holds, as a TZif file, the zone that TZ in Env names, such as
	// Europe/Kiev. Without it the name must be one that the image knows.
	TimeZone []byte

	// Personal gives the box what $XDG_CONFIG_HOME/boxbuild/config.toml shares: the user's files, the agent's
	// shared login, and for Network.Secrets the output of their commands. A sandbox reads the file again at each
	// start, and an export gets none of it. Package project adds the file's [run] and [secrets].
	Personal bool

	// Project, if set, says that these settings come from an approved boxbuild.toml.
	// Package project sets it.
	Project *Project

	// hostKeys and company are offered by AddHostSettings, which adds the variables in unasked
	// to Env by itself. restricted is the work of Restrict.
	hostKeys   hostenv.Keys
	company    hostenv.Company
	unasked    []string
	restricted restricted
}

// Project ties a [Spec] to the project whose settings it has. That project then does not
// restrict the box a second time, and every other project in the box does.
type Project struct {
	// File is the path of its boxbuild.toml. It is empty for the stock box.
	File string
	// Overrides has the settings that the user chose, as by a flag. They win over every project.
	// With no Project, all of the Spec counts as chosen.
	Overrides Spec
	// Personal has the provider, the runtime and the secrets if those came from the personal file, and
	// that file's Hide. They give way to every project.
	Personal Spec
}

// Mount shows a folder of the host in the box. What cannot be a workspace is
// refused here too, and a writable one has the git guard.
type Mount struct {
	// Source may not hold, or lie in, another mounted folder.
	Source string `json:"source"`
	// Target is an absolute path that the box does not use, such as /data.
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Limits bounds what a box can take from the host. A zero field has its default.
type Limits struct {
	// Memory is in bytes, with no swap beyond it. The default is 4 GiB.
	Memory int64 `json:"memory"`
	// CPUs caps processor time, in processors. The default is no cap.
	CPUs float64 `json:"cpus"`
	// CPUShares is the box's weight when processors are contended. The default is 1024.
	CPUShares int64 `json:"cpuShares"`
	// Pids counts processes and threads. The default is 1024.
	Pids int64 `json:"pids"`
}

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits { return Limits(plan.Limits(l).WithDefaults()) }

// Port publishes a port of the box on the host.
type Port struct {
	// HostIP is the address to listen on. The default is 127.0.0.1.
	HostIP netip.Addr
	// Host and Box are the port's numbers there. Both are required.
	Host, Box uint16
	// UDP publishes that protocol in place of TCP. It needs NetworkOpen.
	UDP bool
}

// NetworkMode says what a box can reach.
type NetworkMode string

// The network modes. The empty mode means NetworkAllowlist.
const (
	// NetworkAllowlist leaves the box no route. Its one way out is a gateway on the host, which admits
	// the provider, downloads from the registries of the box's toolchains, fetches from its
	// repositories' remotes, and what [Network] names.
	NetworkAllowlist NetworkMode = "allowlist"
	// NetworkOpen lets the box reach all that the host reaches, from a network of its own.
	// Its credentials stay in the gateway too.
	NetworkOpen NetworkMode = "open"
	// NetworkNone leaves the box its own loopback and nothing else.
	NetworkNone NetworkMode = "none"
)

// Network describes a box's ways out. The zero value is NetworkAllowlist.
type Network struct {
	Mode NetworkMode
	// Allow is what NetworkAllowlist admits in addition. An entry is HOST[:PORT], where HOST is
	// a name, "*.example.com", an address or a range such as "10.1.0.0/16". With no port it admits
	// 80 and 443. Methods before it, or a path after it, admit only those requests, as in
	// "GET,POST api.example.com/v1/**". The gateway then ends that host's TLS.
	Allow []string
	// Secrets are variables in which the box has only a placeholder, by their names.
	Secrets map[string]Secret
	// Provider names the model provider: opencode, anthropic, openai, google,
	// openrouter, ollama, or custom[:PROTOCOL]. Empty means the usual one of the
	// image's agent. With it, ProviderURL or MaxTokens, opencode calls no
	// other, whatever model its settings name.
	Provider string
	// ProviderURL replaces the provider's base address, which is the only place
	// that the gateway sends the API key to.
	ProviderURL string
	// ProviderHeader names the header that takes the key, if not the protocol's own.
	ProviderHeader string
	// MaxTokens, if set, makes the gateway refuse further model calls once they have
	// used so many tokens. A call that reports no count is estimated, and what cannot be
	// counted is refused, such as a batch or the agent's own login.
	MaxTokens int64
	// PythonIndexes are the simple indexes that NetworkAllowlist admits, with
	// the hosts that their files are on. Nil means those that the host's pip is
	// configured with.
	PythonIndexes []string
	// SSHAgent lets the box sign with the host's ssh agent. Each host of Allow then takes ssh too.
	SSHAgent bool
	// Join names a network of the engine, such as Compose's, that the box is on in
	// place of the default one. It needs NetworkOpen.
	Join string
}

// Closed reports whether the box has no network interface but its loopback.
func (n Network) Closed() bool { return n.mode() != NetworkOpen }

func (n Network) mode() NetworkMode { return cmp.Or(n.Mode, NetworkAllowlist) }

// Secret is a credential that the box can use and cannot read. The gateway puts it in place of its
// placeholder in the headers of requests to Hosts, a Basic login included, and blanks it in their replies.
type Secret struct {
	// Hosts are each HOST[:PORT] or *.DOMAIN[:PORT], by default on port 443. They are admitted,
	// unless one is a registry or has a rule in Allow, which then holds.
	Hosts []string
	// Value defaults to the variable in Spec.Env, then to what [AddHostSettings] found
	// in the environment or ./.env, and then to this process's own.
	Value string
}

// Service is a server in a container of its own, under the box's isolation and limits and on its
// localhost. It has exactly one of Preset, Command and Image. The box's command starts when every Port answers.
//
// For a service that does not start, the error matches [ErrNotRunning] and has its
// last lines. If another run has its data open, the error matches [ErrConflict].
type Service struct {
	// Preset is "postgres" or "redis". The box's image must hold that server.
	Preset string `json:"preset,omitempty"`
	// Command is a program of the box's image. It starts in its data folder.
	Command []string `json:"command,omitempty"`
	// Image is the reference of another image that the engine holds.
	Image string `json:"image,omitempty"`
	// Args are added to a preset's command, or take the place of an image's.
	Args []string `json:"args,omitempty"`
	// Port is the TCP port that the box waits for. A preset has a default.
	Port int `json:"port,omitempty"`
	// Env is added to the environment of its image. It gets none of Spec.Env.
	Env map[string]string `json:"env,omitempty"`
	// Data is the folder of Image that lasts. The default is the image's volume.
	Data string `json:"data,omitempty"`
	// User is a superuser that the preset "postgres" has beside "box". Any password is accepted.
	User string `json:"user,omitempty"`
	// Database is a database that the preset "postgres" has beside "postgres". The default is User.
	// Each start creates the user and the database if they are missing, and removes nothing.
	Database string `json:"database,omitempty"`
}
