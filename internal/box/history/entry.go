// Package history keeps a record of each box that has run: who started it, on which
// folders, and what it changed and reached. Reading it needs no engine.
package history

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"boxbuild/internal/provider"
)

// Kind says what began an entry.
type Kind string

// The kinds of entry. Later releases may add some.
const (
	KindRun Kind = "run"
	// KindClone is a run on a private clone.
	KindClone Kind = "clone"
	// KindSandbox lasts from a sandbox's start, and KindAttach from an attach, until
	// the next attach or the sandbox's end.
	KindSandbox Kind = "sandbox"
	KindAttach  Kind = "attach"
	KindUndo    Kind = "undo"
)

// Status says whether an entry is complete.
type Status string

// The statuses of an entry.
const (
	// Running is, for a sandbox with no folder of the host, what boxbuild last saw.
	Running Status = "running"
	Ended   Status = "ended"
	// Interrupted means that the process which watched the box is gone. The box may still
	// run. The next run, or the next command on the sandbox, finds out.
	Interrupted Status = "interrupted"
)

// An Entry is one record. It holds no variable's value. Its paths, hosts and error may
// hold any characters that the box chose.
type Entry struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Kind    Kind   `json:"kind"`
	// Status is worked out when the entry is read.
	Status Status `json:"status,omitempty"`
	// User is the host's.
	User  string    `json:"user"`
	Start time.Time `json:"start"`
	// End is zero until the status is Ended.
	End time.Time `json:"end,omitzero"`

	// Folders are the workspace or a sandbox's repositories, and then the other folders
	// of the host that the box could write.
	Folders []Folder `json:"folders"`
	Clone   string   `json:"clone,omitempty"`
	Sandbox string   `json:"sandbox,omitempty"`
	// Undoes is the ID of the entry that an undo took back.
	Undoes string `json:"undoes,omitempty"`

	// Box is the name of a run's container, or a sandbox's generated id.
	Box string `json:"box,omitempty"`
	// Container is the engine's id, and empty until the container exists.
	Container string `json:"container,omitempty"`
	// Watched says that a process lives as long as the box, and holds it with [Store.Hold].
	Watched bool `json:"watched,omitempty"`

	Command     []string `json:"command"`
	Agent       string   `json:"agent,omitempty"`
	Image       string   `json:"image,omitempty"`
	ImageDigest string   `json:"imageDigest,omitempty"`
	// ExitCode is nil if the command's end was not seen.
	ExitCode *int   `json:"exitCode"`
	Error    string `json:"error,omitempty"`
	// Execs are the last commands that were run in the box beside its own, and
	// ExecCount counts them all.
	Execs     []Exec `json:"execs,omitempty"`
	ExecCount int    `json:"execCount,omitempty"`

	// Changes is nil if they are not known.
	Changes *Changes `json:"changes"`

	Network string `json:"network,omitempty"`
	// Hosts is nil in an open network, where they are not known.
	Hosts []Host `json:"hosts"`
	// Tokens is nil unless the model's calls go through the gateway.
	Tokens *Tokens `json:"tokens"`
	// GatewayLog is the file with a line for each connection. It may have been rotated away.
	GatewayLog string `json:"gatewayLog,omitempty"`
}

// A Folder is a real folder of the host.
type Folder struct {
	Path string `json:"path"`
	// Owner tells apart the projects that have had the path.
	Owner string `json:"owner"`
	// Writable is false for the source of a clone.
	Writable bool `json:"writable"`
}

// Workspace is the path of the first folder, or "" for a sandbox that has none.
func (e *Entry) Workspace() string {
	if len(e.Folders) == 0 {
		return ""
	}
	return e.Folders[0].Path
}

// Writable returns the paths of the folders that the box could change.
func (e *Entry) Writable() (paths []string) {
	for _, f := range e.Folders {
		if f.Writable {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// An Exec is a command from 'sandbox exec' or 'shell'.
type Exec struct {
	// Number counts an entry's execs from 1.
	Number   int       `json:"number"`
	User     string    `json:"user"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end,omitzero"`
	Command  []string  `json:"command"`
	ExitCode *int      `json:"exitCode"`
}

const maxExecs = 200

// AddExec notes a command that starts now, and returns its number.
func (e *Entry) AddExec(command []string) int {
	e.ExecCount++
	e.Execs = append(e.Execs, Exec{Number: e.ExecCount, User: hostUser(), Start: time.Now().UTC(), Command: command})
	e.Execs = e.Execs[max(0, len(e.Execs)-maxExecs):]
	return e.ExecCount
}

// EndExec notes that a command ends now.
func (e *Entry) EndExec(number int, exitCode *int) {
	if i := slices.IndexFunc(e.Execs, func(x Exec) bool { return x.Number == number }); i >= 0 {
		e.Execs[i].End, e.Execs[i].ExitCode = time.Now().UTC(), exitCode
	}
}

// FileStatus says what happened to a file.
type FileStatus string

// The statuses of a file.
const (
	Added    FileStatus = "added"
	Modified FileStatus = "modified"
	Deleted  FileStatus = "deleted"
)

// Changes are the files that differ between an entry's start and its end.
type Changes struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Files has up to 200 of each status.
	Files []File `json:"files"`
}

// A File is one that changed.
type File struct {
	// Path is relative to the entry's workspace, and absolute in any other folder.
	Path   string     `json:"path"`
	Status FileStatus `json:"status"`
}

// maxFiles is for each status, so that a build's output cannot push out what was deleted.
const maxFiles = 200

// Add counts a file, and lists it if there is room.
func (c *Changes) Add(path string, status FileStatus) {
	count := &c.Modified
	switch status {
	case Added:
		count = &c.Added
	case Deleted:
		count = &c.Deleted
	}
	if *count++; *count <= maxFiles {
		c.Files = append(c.Files, File{path, status})
	}
}

// Total counts the files, listed or not.
func (c *Changes) Total() int { return c.Added + c.Modified + c.Deleted }

// A Host counts the connections and plain requests to one HOST:PORT.
type Host struct {
	// Host is [OtherHosts] for those that did not fit, and for requests that named none.
	Host    string `json:"host"`
	Reached int    `json:"reached"`
	Refused int    `json:"refused"`
	// Failed were allowed, and got no answer.
	Failed int `json:"failed"`
}

// Tokens are the sum of what the provider reported: Input, Output, CacheRead and CacheWrite.
type Tokens = provider.Tokens

func hostUser() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}
