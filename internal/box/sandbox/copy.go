package sandbox

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path/filepath"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/transfer"
	"boxbuild/internal/fault"
	"boxbuild/internal/project/rules"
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
	hiding := detached.HideRules(p.Workspace)
	return transfer.Box{
		Mounted:  p.Workspace.Folders.Sources(),
		Warn:     s.engine.Warn,
		Secrets:  func(dir string) ([]string, error) { return s.secretsIn(dir, hiding) },
		IsSecret: func(file string) (bool, error) { return s.isSecret(file, hiding) },
		Exec: func(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
			opts := container.ExecOptions{Command: command, Dir: "/", Streams: container.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}}
			result, err := s.exec(ctx, workspaceID, opts, (*Sandbox).unrecorded)
			return result.ExitCode, err
		},
	}, nil
}

// secretsIn lists what a sandbox with these rules would have hidden, had it mounted a real folder of the host.
func (s *Sandboxes) secretsIn(dir string, own hide.Rules) (paths []string, err error) {
	finder, err := s.finderFor(dir, dir, own)
	if err != nil {
		return nil, err
	}
	found, err := finder.Find()
	for _, file := range found {
		paths = append(paths, file.Path)
	}
	return paths, err
}

// isSecret is secretsIn for one file, and so walks no folder.
func (s *Sandboxes) isSecret(file string, own hide.Rules) (bool, error) {
	finder, err := s.finderFor(filepath.Dir(file), file, own)
	if err != nil {
		return false, err
	}
	_, hidden := finder.Check(file)
	return hidden, nil
}

// finderFor returns a finder in root, with a sandbox's own rules and those of the projects in and above path.
func (s *Sandboxes) finderFor(root, path string, own hide.Rules) (*hide.Finder, error) {
	store, roots := s.engine.State, []string{root}
	walks := listing.In(store)
	projects, err := rules.For(walks, []string{path}, "")
	if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	// A copy does not leave out the folders that private volumes replace, so Unseen is dropped.
	all := hide.Rules{Patterns: map[string][]string{}, Files: own.Files, Always: own.Always}
	maps.Copy(all.Patterns, own.Patterns)
	for _, project := range projects {
		dir := filepath.Dir(project.File)
		all.Patterns[dir] = rules.JoinPatterns(all.Patterns[dir], project.Hide)
	}
	finder, err := hide.NewFinder(store, walks, roots, all)
	if err != nil {
		// The rules hide this very folder, which the user has named.
		return hide.NewFinder(store, walks, roots, hide.Rules{})
	}
	return finder, nil
}
