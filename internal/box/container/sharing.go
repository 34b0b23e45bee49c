package container

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// probeLife is how long the answer of a probe, which costs a container, is kept.
const probeLife = time.Hour

// checkSharing refuses a folder that an engine in a VM would mount empty, and
// fits the box's user to one that it shows as root's.
func (e *Engine) checkSharing(ctx context.Context, b *Blueprint, folders []Folder) error {
	if !b.facts.NeedsProbe() {
		return nil
	}
	for _, f := range folders {
		access, err := e.probeFolder(ctx, b, f.Source)
		if problem, ok := errors.AsType[*engine.Problem](err); ok {
			return fault.Invalid("%w", problem)
		}
		// After any other error the box may yet work, or will fail with a better message.
		switch {
		case access == engine.RootOnly && b.Spec.User == "" && b.user.uid != 0:
			b.runAsRoot("; or, " + engine.RootOnlyFix)
		case access == engine.RootOnly, access == engine.ReadOnly:
			b.Warnings = append(b.Warnings, "the box cannot write to "+f.Source+" as "+b.user.String()+"; 'boxbuild doctor' there tells how the engine shares it")
		}
	}
	return nil
}

func (e *Engine) probeFolder(ctx context.Context, b *Blueprint, folder string) (engine.Access, error) {
	record := filepath.Join(e.StateDir, "probes-v1", ShortHash(e.Client.Host()+"\x00"+b.user.String()+"\x00"+folder))
	if info, err := os.Stat(record); err == nil && time.Since(info.ModTime()).Abs() < probeLife {
		return engine.Writable, nil
	}
	access, err := e.Client.Probe(ctx, b.Spec.Image, b.user.String(), folder)
	// Nothing else is kept, so that a fix shows at once. A lost record costs a probe.
	if access == engine.Writable && os.MkdirAll(filepath.Dir(record), 0o700) == nil {
		_ = files.Write(record, nil, 0o600)
	}
	return access, err
}
