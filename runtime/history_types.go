package runtime

import (
	"time"

	"boxbuild/internal/box/history"
)

// HistoryEntry records one run, one undo, or one period in the life of a sandbox. It never holds
// a variable's value. Its paths, hosts and error may hold any characters that the box chose.
type HistoryEntry struct {
	// Version is that of the stored record's format.
	Version int           `json:"version"`
	ID      string        `json:"id"`
	Kind    HistoryKind   `json:"kind"`
	Status  HistoryStatus `json:"status,omitempty"`
	// User is the user on the host who started it.
	User  string    `json:"user"`
	Start time.Time `json:"start"`
	// End is zero until the status is [HistoryEnded].
	End time.Time `json:"end,omitzero"`

	// Folders are the workspace or a sandbox's repositories, followed by the other folders
	// on the host that the box could write to.
	Folders []HistoryFolder `json:"folders"`
	// Clone is the name of the private clone that the box worked on, if any.
	Clone string `json:"clone,omitempty"`
	// Sandbox is the workspace id of a sandbox.
	Sandbox string `json:"sandbox,omitempty"`
	// Undoes is the ID of the entry that an undo reverted.
	Undoes string `json:"undoes,omitempty"`

	// Box is the name of a run's container, or a sandbox's generated id.
	Box string `json:"box,omitempty"`
	// Container is the engine's id for the container. It is empty until the container exists.
	Container string `json:"container,omitempty"`
	// Watched means that a process on the host watches the box for as long as it runs.
	Watched bool `json:"watched,omitempty"`

	Command     []string `json:"command"`
	Agent       string   `json:"agent,omitempty"`
	Image       string   `json:"image,omitempty"`
	ImageDigest string   `json:"imageDigest,omitempty"`
	// Services are those that ran on an image of their own.
	Services []HistoryService `json:"services,omitempty"`
	// ExitCode is nil if the command was not seen to exit.
	ExitCode *int   `json:"exitCode"`
	Error    string `json:"error,omitempty"`
	// Execs are the latest commands that were run in the box beside its main one.
	Execs []HistoryExec `json:"execs,omitempty"`
	// ExecCount counts all such commands, listed or not.
	ExecCount int `json:"execCount,omitempty"`

	// Changes is nil if they are not known.
	Changes *HistoryChanges `json:"changes"`

	// Network is the box's network mode.
	Network string `json:"network,omitempty"`
	// Hosts is nil for an open network, where they are not known.
	Hosts []HistoryHost `json:"hosts"`
	// Tokens is nil unless the model's calls go through the gateway.
	Tokens *HistoryTokens `json:"tokens"`
	// GatewayLog is the file with a line for each connection. Rotation may have deleted it.
	GatewayLog string `json:"gatewayLog,omitempty"`

	// Packages are those of the box that match [HistoryOptions.With].
	Packages []HistoryPackage `json:"packages,omitempty"`
	// PackagesUnknown says why the box may have held a match that is not in Packages. Only a search sets it.
	PackagesUnknown string `json:"packagesUnknown,omitempty"`
}

// Workspace returns the path of the first folder, or "" for a sandbox that has none.
func (e *HistoryEntry) Workspace() string {
	if len(e.Folders) == 0 {
		return ""
	}
	return e.Folders[0].Path
}

// Writable returns the paths of the folders that the box could change.
func (e *HistoryEntry) Writable() (paths []string) {
	for _, f := range e.Folders {
		if f.Writable {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// HistoryKind says what started an entry. Later releases may add kinds.
type HistoryKind string

// The kinds of entry.
const (
	HistoryRun HistoryKind = "run"
	// HistoryClone is a run on a private clone.
	HistoryClone HistoryKind = "clone"
	// HistorySandbox lasts from a sandbox's start until its first attach or its end.
	HistorySandbox HistoryKind = "sandbox"
	// HistoryAttach lasts from an attach until the next one or the sandbox's end.
	HistoryAttach HistoryKind = "attach"
	// HistoryEditor lasts from the start of an editor's box until its end.
	HistoryEditor HistoryKind = "editor"
	HistoryUndo   HistoryKind = "undo"
)

// HistoryStatus says whether an entry is complete.
type HistoryStatus string

// The statuses of an entry.
const (
	// HistoryRunning is only the last known status for a sandbox that mounts no folder of the host.
	HistoryRunning HistoryStatus = "running"
	HistoryEnded   HistoryStatus = "ended"
	// HistoryInterrupted means that the process which watched the box is gone. The box may still
	// be running. The next run, or the next call on the sandbox, completes the entry.
	HistoryInterrupted HistoryStatus = "interrupted"
)

// HistoryFolder is a folder on the host that a box worked on.
type HistoryFolder struct {
	// Path has its symlinks resolved.
	Path string `json:"path"`
	// Owner distinguishes the projects that have been at this path over time.
	Owner string `json:"owner"`
	// Writable is false for the source of a clone.
	Writable bool `json:"writable"`
}

// HistoryService is a server that ran beside a box.
type HistoryService struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// HistoryPackage is one copy of a package in a box's image, or the image of a service.
// Its fields may hold any characters that the package chose.
type HistoryPackage struct {
	// Kind is "apt", "conda", "python", "npm", "agent" or "service".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Version is empty if it is not known, and then matches every version.
	Version string `json:"version"`
	// Source and SourceVersion are those of a .deb's source package, where they differ from
	// its own. For a service's image, Source is the service's name.
	Source        string `json:"source,omitempty"`
	SourceVersion string `json:"sourceVersion,omitempty"`
	// Path is the folder in the image that has it, or the file that lists it.
	Path string `json:"path,omitempty"`
	// Listed means that the image has only its hash, in a stack or among Poetry's dependencies.
	// The box had the package itself only if setup.sh installed it.
	Listed bool `json:"listed,omitempty"`
}

// HistoryExec is a command that was run in a box beside its main one, as by [Sandboxes.Exec].
type HistoryExec struct {
	// Number counts an entry's execs from 1.
	Number  int       `json:"number"`
	User    string    `json:"user"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end,omitzero"`
	Command []string  `json:"command"`
	// ExitCode is nil if the command was not seen to exit.
	ExitCode *int `json:"exitCode"`
}

// HistoryChanges are the files that differ between an entry's start and its end.
type HistoryChanges struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Files lists up to 200 files of each status.
	Files []HistoryFile `json:"files"`
}

// Total counts the files, listed or not.
func (c *HistoryChanges) Total() int { return c.Added + c.Modified + c.Deleted }

// HistoryFile is a file that changed.
type HistoryFile struct {
	// Path is relative to the entry's workspace, or absolute for a file in any other folder.
	Path string `json:"path"`
	// Status is "added", "modified" or "deleted".
	Status string `json:"status"`
}

// HistoryHost counts the connections and plain HTTP requests to one host.
type HistoryHost struct {
	// Host is HOST:PORT. "(others)" stands for the hosts beyond the list's limit, and for
	// requests that named no host.
	Host    string `json:"host"`
	Reached int    `json:"reached"`
	Refused int    `json:"refused"`
	// Failed counts those that were allowed but got no answer.
	Failed int `json:"failed"`
}

// HistoryTokens sums the token counts that the model's provider reported.
type HistoryTokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead,omitempty"`
	CacheWrite int64 `json:"cacheWrite,omitempty"`
}

// Total counts the tokens of all four kinds.
func (t HistoryTokens) Total() int64 { return history.Tokens(t).Total() }

func publicEntry(e *history.Entry) *HistoryEntry {
	return &HistoryEntry{
		Version:     e.Version,
		ID:          e.ID,
		Kind:        HistoryKind(e.Kind),
		Status:      HistoryStatus(e.Status),
		User:        e.User,
		Start:       e.Start,
		End:         e.End,
		Folders:     convertSlice(e.Folders, func(f history.Folder) HistoryFolder { return HistoryFolder(f) }),
		Clone:       e.Clone,
		Sandbox:     e.Sandbox,
		Undoes:      e.Undoes,
		Box:         e.Box,
		Container:   e.Container,
		Watched:     e.Watched,
		Command:     e.Command,
		Agent:       e.Agent,
		Image:       e.Image,
		ImageDigest: e.ImageDigest,
		Services:    convertSlice(e.Services, func(s history.Service) HistoryService { return HistoryService(s) }),
		ExitCode:    e.ExitCode,
		Error:       e.Error,
		Execs:       convertSlice(e.Execs, func(x history.Exec) HistoryExec { return HistoryExec(x) }),
		ExecCount:   e.ExecCount,
		Changes:     convertPointer(e.Changes, publicChanges),
		Network:     e.Network,
		Hosts:       convertSlice(e.Hosts, func(h history.Host) HistoryHost { return HistoryHost(h) }),
		Tokens:      (*HistoryTokens)(e.Tokens),
		GatewayLog:  e.GatewayLog,
	}
}

func publicChanges(c history.Changes) HistoryChanges {
	files := convertSlice(c.Files, func(f history.File) HistoryFile { return HistoryFile{Path: f.Path, Status: string(f.Status)} })
	return HistoryChanges{Added: c.Added, Modified: c.Modified, Deleted: c.Deleted, Files: files}
}
