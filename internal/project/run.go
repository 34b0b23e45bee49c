package project

import (
	"errors"

	"boxbuild/internal/settings"
	"boxbuild/runtime"
)

// Merge is [settings.Merge] with this file, whose errors get their lines.
func (p *Project) Merge(from settings.Sources) (merged settings.Values, chosen runtime.Spec, err error) {
	from.File, from.Services = p.Run, p.LockedServices
	merged, chosen, err = settings.Merge(from)
	return merged, chosen, p.atRunKey(err)
}

func (p *Project) atRunKey(err error) error {
	if bad, ok := errors.AsType[*settings.KeyError](err); ok {
		return p.At(append(Key{"run"}, bad.Key...), bad.Err)
	}
	return err
}
