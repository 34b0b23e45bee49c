package cli

import (
	"context"

	"boxbuild/internal/project"
	"boxbuild/pins"
)

// recorder writes the digests of images into a project's lock. The stock box has none.
func (a *app) recorder(ctx context.Context, p *project.Project) func(string, pins.Built) error {
	if p == nil {
		return nil
	}
	return func(target string, image pins.Built) error {
		_, err := a.changeProject(ctx, p.Path, func(now *project.Project) (*project.Project, error) {
			locked, err := now.Lock()
			if err != nil {
				return nil, err
			}
			return now.WithLock(locked.WithBuilt(target, image)), nil
		})
		return err
	}
}
