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

// Kind is documented, with its values, as runtime.HistoryKind.
type Kind string

// The kinds of entry.
const (
	KindRun     Kind = "run"
	KindClone   Kind = "clone"
	KindSandbox Kind = "sandbox"
	KindAttach  Kind = "attach"
	KindEditor  Kind = "editor"
	KindUndo    Kind = "undo"
)

// Status is documented, with its values, as runtime.HistoryStatus.
type Status string

// The statuses of an entry.
const (
	Running     Status = "running"
	Ended       Status = "ended"
	Interrupted Status = "interrupted"
)

// Entry is documented as runtime.HistoryEntry. It is stored as JSON, but for Status,
// which is worked out when it is read. The Box of a Watched entry names a [state.Lease].
type Entry struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Kind    Kind      `json:"kind"`
	Status  Status    `json:"status,omitempty"`
	User    string    `json:"user"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end,omitzero"`

	Folders []Folder `json:"folders"`
	Clone   string   `json:"clone,omitempty"`
	Sandbox string   `json:"sandbox,omitempty"`
	Undoes  string   `json:"undoes,omitempty"`

	Box       string `json:"box,omitempty"`
	Container string `json:"container,omitempty"`
	Watched   bool   `json:"watched,omitempty"`

	Command     []string  `json:"command"`
	Agent       string    `json:"agent,omitempty"`
	Image       string    `json:"image,omitempty"`
	ImageDigest string    `json:"imageDigest,omitempty"`
	Services    []Service `json:"services,omitempty"`
	ExitCode    *int      `json:"exitCode"`
	Error       string    `json:"error,omitempty"`
	Execs       []Exec    `json:"execs,omitempty"`
	ExecCount   int       `json:"execCount,omitempty"`

	Changes *Changes `json:"changes"`

	Network    string  `json:"network,omitempty"`
	Hosts      []Host  `json:"hosts"`
	Tokens     *Tokens `json:"tokens"`
	GatewayLog string  `json:"gatewayLog,omitempty"`
}

// Folder is documented as runtime.HistoryFolder.
type Folder struct {
	Path     string `json:"path"`
	Owner    string `json:"owner"`
	Writable bool   `json:"writable"`
}

// Service is documented as runtime.HistoryService.
type Service struct {
	Name  string `json:"name"`
	Image string `json:"image"`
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

// Exec is documented as runtime.HistoryExec.
type Exec struct {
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

// Changes is documented as runtime.HistoryChanges.
type Changes struct {
	Added    int    `json:"added"`
	Modified int    `json:"modified"`
	Deleted  int    `json:"deleted"`
	Files    []File `json:"files"`
}

// File is documented as runtime.HistoryFile.
type File struct {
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
	*count++
	if *count <= maxFiles {
		c.Files = append(c.Files, File{path, status})
	}
}

// Total counts the files, listed or not.
func (c *Changes) Total() int { return c.Added + c.Modified + c.Deleted }

// Host is documented as runtime.HistoryHost.
type Host struct {
	Host    string `json:"host"`
	Reached int    `json:"reached"`
	Refused int    `json:"refused"`
	Failed  int    `json:"failed"`
}

// Tokens are the sum of what the provider reported: Input, Output, CacheRead and CacheWrite.
type Tokens = provider.Tokens

func hostUser() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}
