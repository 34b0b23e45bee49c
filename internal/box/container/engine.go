// Package container renders a box's plan on an engine: it makes, runs and removes the containers.
//
// [Engine.Run] takes a box through its whole life, and package sandbox keeps one for
// longer. Package runtime is the public face of both, and documents what they promise.
package container

import (
	"sync"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// Engine is a container engine, with the records of the boxes on it.
type Engine struct {
	Client    *engine.Client
	State     state.Store
	Isolation Isolation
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

func (e *Engine) warn(message string) { e.Warn("%s", message) }

// key names the subfolder for records that only this engine can act on.
func (e *Engine) key() string { return text.ShortHash(e.Client.Host()) }

// PlainName is safe in a container's name, a path, a glob and a terminal.
var PlainName = text.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
