// Package container makes, runs and removes the container of a box.
//
// A [Spec] becomes a [Blueprint], which is plain data. [Engine.Run] takes one
// through its whole life, and package sandbox keeps one for longer. Package
// runtime is the public face of both, and documents what they promise.
package container

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"sync"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// Engine is a container engine, with the records of the boxes on it.
type Engine struct {
	Client   *engine.Client
	StateDir string
	// Isolation is what every Blueprint starts from.
	Isolation func(Limits) *api.HostConfig
	OnWarn    func(string)
	// Namer names the settings in warnings and in the errors that are stored.
	Namer fault.Namer
	// Clones, if set, tells the history what a box changed in its private clones.
	Clones CloneWatcher

	warnMu sync.Mutex
}

// Warn reports a warning, and is safe for concurrent use.
func (e *Engine) Warn(format string, args ...any) {
	e.warnMu.Lock()
	defer e.warnMu.Unlock()
	e.OnWarn(e.Namer.Sprintf(format, args...))
}

// recordsDir is the folder for records that only this engine can act on.
func (e *Engine) recordsDir(kind string) string {
	return filepath.Join(e.StateDir, kind, ShortHash(e.Client.Host()))
}

// PlainName is safe in a container's name, a path, a glob and a terminal.
var PlainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// ShortHash names things after text that a file system or an engine would
// refuse, cut short or fold to one case.
func ShortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
