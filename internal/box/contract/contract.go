// Package contract is what a box's image and the runtime assume of each other.
// The scripts under llb/rootfs are the image's side of it.
package contract

import "strings"

// The labels of an image.
const (
	LabelVersion = "boxbuild.contract"
	LabelBox     = "boxbuild.box"
	LabelHarness = "boxbuild.harness"
	// LabelAgent is missing where the agent is the default. A team's own has LabelAgentState too.
	LabelAgent      = "boxbuild.agent"
	LabelAgentState = "boxbuild.agent.state"
	// LabelAgentVersion is only there for an agent whose version matters to a run.
	LabelAgentVersion = "boxbuild.agent.version"
	LabelDrift        = "boxbuild.drift"
	// LabelHomeFiles lists the SharedNames that a team's files have taken, with spaces between.
	LabelHomeFiles = "boxbuild.home.files"
	// LabelSlots has the image's Slots. One without it has 64.
	LabelSlots = "boxbuild.slots"
	// LabelToolchains lists those beside Python, with spaces between.
	LabelToolchains = "boxbuild.toolchains"
)

// The names in LabelToolchains.
const (
	NPMToolchain    = "npm"
	GoToolchain     = "go"
	RustToolchain   = "rust"
	JavaToolchain   = "java"
	GradleToolchain = "gradle"
	RubyToolchain   = "ruby"
)

// RegistrySettings is where the files that lead tools to the host's registries are mounted.
// The image has a link, or a setting, for each.
const (
	RegistrySettings = "/mnt/boxbuild/registries"

	NPMSettings   = "npmrc"
	YarnSettings  = "yarnrc.yml"
	CargoSettings = "cargo.toml"
	MavenSettings = "maven.xml"
	GemSettings   = "gemrc"
)

// The user that an image has an account for. It is numeric, so that an
// orchestrator can tell that it is not root.
const (
	UID  = 1000
	User = "1000:1000"
)

// Epoch is the time of every file in the image, 2026-01-01, in seconds. Were it
// the lock's date, each bump would change every layer.
const Epoch = 1767225600

// Paths in the image.
const (
	Home      = "/home/box"
	Workspace = "/workspace"
	// State is where the workspace's state volume is mounted.
	State = "/var/lib/box"
	// Scratch is disk space that goes with the container.
	Scratch = "/var/tmp"

	// KeptHome is where State has a writable home. The volume is then mounted at Homes too.
	KeptHome = State + "/box"
	Homes    = "/home"
	// HomeSource has what a writable home links to: a copy of the image's files in Home, and the mounts that are wanted there.
	HomeSource = "/mnt/boxbuild/home"

	// UserBin has the programs that tools install, and ends the PATH.
	UserBin = Home + "/.local/bin"
	// PrivateSlots has a folder that any uid may write to for each number below Slots.
	// Beside a box's private folders, they have room for the other volumes of a copy of its state.
	PrivateSlots = "/mnt/boxbuild/private"
	Slots        = 1100
	MaxPrivate   = 1000
	// Notes tell the agent what every box has. The entrypoint writes RunNotes, on this one.
	Notes    = "/usr/share/boxbuild/box.md"
	RunNotes = "/tmp/.boxbuild-notes.md"

	// HostCertificates is where the CA certificates of the host are mounted.
	HostCertificates = "/usr/local/share/ca-certificates/boxbuild-host.crt"
	// JavaCertificates is where they are written for Java, with the gateway's.
	JavaCertificates = Scratch + "/.ca-certificates.jks"

	Libexec    = "/usr/local/libexec/boxbuild"
	Entrypoint = Libexec + "/entrypoint"
	// Helper relays, forwards, supervises and waits. Package helper has its command lines.
	Helper = Libexec + "/helper"
	// AllowlistNotes tells the agent what a 403 from the gateway means, since curl
	// and git show only the number.
	AllowlistNotes = "/usr/share/boxbuild/allowlist.md"

	// RelayFolder, if mounted, has a socket of the gateway's, for which the entrypoint starts a relay.
	RelayFolder = "/mnt/boxbuild/relay"

	// GitView is where the git guard's settings are mounted. They name GitHelpers.
	GitView    = "/mnt/boxbuild/git"
	GitHelpers = Libexec + "/git"
	// GitLibrary is preloaded into git.
	GitLibrary = GitHelpers + "/preload.so"

	TimeZones = "/usr/share/zoneinfo"
	// HostZone names the host's time zone where it cannot have its own name.
	HostZone = "Host"

	// PathProfile gives login shells a team's PATH. They read it after the others.
	PathProfile = "/etc/profile.d/zz-boxbuild-path.sh"

	// DpkgConfig says which files of the apt packages are left out.
	DpkgConfig = "/etc/dpkg/dpkg.cfg.d/boxbuild"

	// Conda is the prefix of the conda packages. CondaChosen has links to the
	// programs of those that were asked for, and leads the PATH.
	Conda       = "/opt/conda"
	CondaChosen = Conda + "/chosen"

	// Bin has the commands of the agent and of npm packages, and NPM those packages.
	Bin = "/usr/local/bin"
	NPM = "/opt/npm"
	// Agent has the package of an agent that is more than one file.
	Agent = "/opt/agent"

	// PythonTools has a venv for each of a team's tools, and ChosenDevtools is the
	// devtools' venv for a Python from conda-forge.
	PythonTools    = "/opt/python/tools"
	ChosenDevtools = "/opt/python/devtools"
	UV             = "/opt/uv"

	Devtools = "/opt/devtools"
	Stacks   = "/usr/share/boxbuild/stacks"
	// PoetryPins is the requirements file from which setup.sh installs Poetry.
	PoetryPins = Libexec + "/projectenv/poetry.txt"
	// Harness is the harness's tree, and HarnessCommit the git object that names it.
	Harness       = "/opt/opencode-harness"
	HarnessCommit = "/usr/share/boxbuild/harness.commit"
)

// The variables that the runtime sets for the image's scripts.
const (
	// EnvTTYSize is "ROWS COLUMNS". Before API 1.42 the engine can set the size only
	// once the command runs, which is too late for some.
	EnvTTYSize = "BOXBUILD_TTY_SIZE"
	// EnvForwardPorts lists routes, as ENTRY=PORT, to the box's loopback.
	EnvForwardPorts = "BOXBUILD_FORWARD_PORTS"
	// EnvWorkspaceID names a sandbox or an exported box.
	EnvWorkspaceID = "WORKSPACE_ID"
	// EnvGate lists what the command waits for.
	EnvGate = "BOXBUILD_GATE"
	// EnvGateway says that the relay writes the box's CA bundle. EnvGatewayCA gives the relay the gateway's certificate.
	EnvGateway   = "BOXBUILD_GATEWAY"
	EnvGatewayCA = "BOXBUILD_GATEWAY_CA"
	// EnvNewData says that a service starts with no data, so that every setup step is due.
	EnvNewData = "BOXBUILD_NEW_DATA"
	// EnvService names the service that a container runs.
	EnvService = "BOXBUILD_SERVICE"
	// EnvNetwork names the mode of a box with no route.
	EnvNetwork = "BOXBUILD_NETWORK"
	// EnvPrivate lists the private folders, with colons between, in the order of their slots.
	EnvPrivate = "BOXBUILD_PRIVATE"
	// EnvHome says that the home folder is writable. Each line names a folder of HomeSource that is linked whole.
	EnvHome = "BOXBUILD_HOME"
	// EnvVenvs lists those of them that are named .venv. In a clone it has their places.
	EnvVenvs = "BOXBUILD_VENVS"
	// EnvAdded, which the image sets, names what a team has added, as KIND:NAME.
	EnvAdded = "BOXBUILD_ADDED"
	// EnvNPMRegistry lists the host's registries, with spaces between, which npm's launcher keeps out of a lock.
	EnvNPMRegistry = "BOXBUILD_NPM_REGISTRY"
	// EnvSignalGroup makes the init signal the command's whole process group.
	EnvSignalGroup = "TINI_KILL_PROCESS_GROUP"
	// EnvGitConfig has text for git's global configuration.
	EnvGitConfig = "BOXBUILD_GIT_CONFIG"
	// EnvGitName and EnvGitEmail become git's identity.
	EnvGitName  = "GIT_USER_NAME"
	EnvGitEmail = "GIT_USER_EMAIL"
)

// The variables by which git's library and its helpers tell each other of a command.
const (
	EnvGitChecked  = "BOXBUILD_GIT_CHECKED"
	EnvHookMisses  = "BOXBUILD_HOOK_MISSES"
	EnvHookBashEnv = "BOXBUILD_HOOK_BASH_ENV"
)

// HomeInState are the home folder's links into State.
var HomeInState = []string{Home + "/.cache", UserBin, Home + "/.local/share", Home + "/.local/state"}

// StateFolders are those that the image's scripts make in State, beside KeptHome.
var StateFolders = []string{"bin", "cache", "lib", "logins", "setup", "share", "state"}

// Reserved are the folders that the image or the runtime uses. Nothing of the
// user's is mounted in or above one.
var Reserved = []string{
	"/bin", "/dev", "/etc", "/lib", "/lib64", "/opt", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr", "/var",
	Workspace, "/mnt/boxbuild", Home + "/.cache", Home + "/.config", Home + "/.local",
}

// InHomeSource returns the place in HomeSource of a path below Home, and any other path as it is.
func InHomeSource(path string) string {
	if name, inHome := strings.CutPrefix(path, Home+"/"); inHome {
		return HomeSource + "/" + name
	}
	return path
}
