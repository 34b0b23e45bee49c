package sandbox

import (
	"cmp"
	"context"
	"io"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/transfer"
)

// Transfer returns a running sandbox as the other end of a copy.
func (s *Sandboxes) Transfer(ctx context.Context, workspaceID string) (transfer.Box, error) {
	box, err := s.change(ctx, workspaceID, func(box *Sandbox) (*Sandbox, error) {
		if !box.Running {
			return nil, notRunning(box)
		}
		return box, nil
	})
	if err != nil {
		return transfer.Box{}, err
	}
	found, err := s.container(ctx, box.ContainerID)
	if found == nil {
		return transfer.Box{}, cmp.Or(err, notRunning(&box))
	}
	p, err := s.planOf(ctx, &box, found)
	if err != nil {
		return transfer.Box{}, err
	}
	_, rules := s.guardOf(&box, p.Workspace)
	return transfer.Box{
		Mounted: p.Workspace.Folders.Sources(),
		Warn:    s.engine.Warn,
		Secrets: func(dir string) ([]string, error) { return s.secretsIn(dir, rules) },
		Exec: func(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
			opts := container.ExecOptions{Command: command, Dir: "/", Streams: container.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}}
			result, err := s.exec(ctx, workspaceID, opts, (*Sandbox).unrecorded)
			return result.ExitCode, err
		},
	}, nil
}

// secretsIn lists what a sandbox with these rules would have hidden in a real folder of the host.
func (s *Sandboxes) secretsIn(dir string, rules hide.Rules) (paths []string, err error) {
	// A copy does not leave out the folders that private volumes replace.
	rules.Unseen = nil
	store, roots := s.engine.State, []string{dir}
	finder, err := hide.NewFinder(store, listing.In(store), roots, rules)
	if err != nil {
		// The rules hide this very folder, which the user has named.
		finder, err = hide.NewFinder(store, listing.In(store), roots, hide.Rules{})
	}
	if err != nil {
		return nil, err
	}
	found, err := finder.Find()
	for _, file := range found {
		paths = append(paths, file.Path)
	}
	return paths, err
}
