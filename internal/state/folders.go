package state

// A Folder is a name at the top of a [Store]. This file lists them all, and a test
// compares it with docs/formats.md.
type Folder string

// What a user would miss.
const (
	// Approvals has the last approval of each project.
	Approvals Folder = "trust-v1"
	// ApprovalHistory has the earlier ones, and says whether a box has changed the project since.
	ApprovalHistory Folder = "trust-history-v1"
	// Workspaces tells apart the projects that have had the same path.
	Workspaces Folder = "workspaces-v1"
	// WritableFolders has a file for each folder that a box could write.
	WritableFolders Folder = "writable-v1"
	// Clones has a record of each private clone.
	Clones Folder = "clones-v1"
	// Sandboxes has the sandboxes' event log and unfinished operations.
	Sandboxes Folder = "sandboxes"
	// History has an entry for each box that has run.
	History Folder = "history-v1"
	// Checkpoints has the files that an undo restores.
	Checkpoints Folder = "checkpoints-v1"
	// HiddenFiles is a single file, which lists the files that were hidden from boxes.
	HiddenFiles Folder = "hidden-v1.json"
	// LoginsOwner is a single file, whose random content names the volumes of the shared logins.
	LoginsOwner Folder = "logins-v1"
	// Remotes says which git remotes a box may have written.
	Remotes Folder = "remotes-v1"
	// SetAside has the git files that were replaced when a guarded file was put back.
	SetAside Folder = "set-aside-v1"
	// GatewayLogs has each box's connections.
	GatewayLogs Folder = "egress-v1"
	// ServiceLogs has the last output of services that have ended, by engine.
	ServiceLogs Folder = "services-v1"
)

// What boxes need while they exist.
const (
	// runs has the leases of the runs whose container may exist, by engine.
	runs Folder = "runs-v1"
	// leases has all other leases.
	leases Folder = "leases-v1"
	// GitGuards has the files that the host would run, as they were at each box's start.
	GitGuards Folder = "gitguard/v1"
	// ApprovalBoxes has the boxes that can write to a project's files.
	ApprovalBoxes Folder = "trust-boxes-v1"
	// Allowed has the entries that 'boxbuild allow' gave each box, and what its gateway refused.
	Allowed Folder = "allow-v1"
	// Mounts has the files that boxbuild itself mounts in boxes.
	Mounts Folder = "mounts-v1"
	// AbandonedExecs has the commands in sandboxes that still have to be killed, by engine.
	AbandonedExecs Folder = "execs-v1"
	// TokenCounts has what each sandbox with a token limit has used since it started.
	TokenCounts Folder = "tokens-v1"
	// PauseLocks keep a box from being paused while a command starts in it.
	PauseLocks Folder = "pauses-v1"
	// Editors has the command line of each export for an editor, and a folder for each start of its box.
	Editors Folder = "editors-v1"
	// Relays has a folder for each run whose relay comes to a socket.
	Relays Folder = "relays-v1"
)

// What only saves time.
const (
	// ProjectImages has the image and downloads of each project, which pruning keeps.
	ProjectImages Folder = "projects-v1"
	// Listings has the last walk of each large workspace.
	Listings Folder = "listings-v1"
	// Surveys has each clone's files as its last box left them.
	Surveys Folder = "surveys-v1"
	// Probes has the folders that an engine in a VM was found to share, and what each engine last said of itself.
	Probes Folder = "probes-v1"
)
