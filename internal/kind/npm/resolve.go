package npm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// downloads bounds the tarballs that are fetched at once to learn their hashes.
const downloads = 8

const refusal = `the install script of %s, and no pin would cover that. Take the tool from conda or apt, ` +
	`or install it in the box, with a [[setup]] step that has: run = "npm install --global '%s'"`

// A locker is the state of one resolve.
type locker struct {
	*kind.Job
	// hashes is keyed by NAME@VERSION, whose bytes a registry never changes.
	hashes map[string]fetch.Stored
	fixes  fixes
}

func id(p pins.NPMPackage) string { return p.Name + "@" + p.Version }

func resolve(ctx context.Context, j *kind.Job) error {
	fixes, err := fixesOf(j.Fixes)
	if err != nil {
		return err
	}
	l := &locker{Job: j, hashes: map[string]fetch.Stored{}, fixes: fixes}
	for tool, p := range packagesOf(j.Old) {
		if j.Trusts(tool.Name) {
			l.hashes[id(p)] = fetch.Stored{Size: p.Size, SHA256: p.SHA256}
		}
	}
	if err := l.fixDeclared(ctx); err != nil {
		return err
	}
	for i := range j.Next.Boxes {
		j.Next.Boxes[i].NPM = nil
	}
	for _, s := range specs(j.Next.Declaration) {
		if err := l.lock(ctx, s); err != nil {
			return err
		}
	}
	return l.checkFixesApply()
}

// lock adds a tool to each box that can have it. One tree serves them all.
func (l *locker) lock(ctx context.Context, s spec) (err error) {
	var t tree
	r := l.rulesFor(s)
	for i := range l.Next.Boxes {
		box := &l.Next.Boxes[i]
		old, _ := l.Old.Origin(*box)
		tool := toolOf(old, s.name)
		if l.Move || len(r.Raise) > 0 || !l.Trusts(s.name) || r.disputed || len(checkTool(s, tool)) > 0 {
			if gap, ok := l.OldGap(*box, pins.KindNPM, s.name); ok && !l.Move && slices.Contains(l.Old.Declaration.NPM, s.text) {
				box.Gaps = append(box.Gaps, gap)
				continue
			}
			if t == nil {
				if t, err = l.settle(ctx, s, r); err != nil {
					return l.heldByExact(ctx, s, err)
				}
			}
			if tool, err = t.forPlatform(box.Platform, s); err != nil {
				l.AddGap(box, pins.KindNPM, s.name, err)
				continue
			}
			if err := l.hash(ctx, t, tool); err != nil {
				return fmt.Errorf("cannot lock the npm package %s: %w", s.text, err)
			}
			err := l.replaceScripts(ctx, t, &tool)
			if reason, ok := errors.AsType[needsScript](err); ok {
				l.AddGap(box, pins.KindNPM, s.name, fmt.Errorf(refusal, reason, s.text))
				continue
			} else if err != nil {
				return fmt.Errorf("cannot lock the npm package %s: %w", s.text, err)
			}
			l.warnOfScripts(tool)
		}
		if err := checkCommandConflicts(tool, box.NPM); err != nil {
			return blame(s.name, err)
		}
		box.NPM = append(box.NPM, tool)
	}
	return nil
}

// hash fills in a tool's hashes. npm states no SHA-256, so each tarball is
// downloaded. It stays in the cache, for the next build.
func (l *locker) hash(ctx context.Context, t tree, tool pins.NPMTool) error {
	missing := slices.DeleteFunc(slices.Clone(tool.Packages), func(p pins.NPMPackage) bool { return l.DryRun || l.hashes[id(p)].Size > 0 })
	stored := make([]fetch.Stored, len(missing))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloads)
	for i, p := range missing {
		group.Go(func() (err error) {
			n, registry := t[modules+p.Path], RegistryOf(l.Fetcher, p.Name)
			release := Release{Tarball: registry.rewriteURL(n.Resolved), Integrity: n.Integrity}
			if n.Resolved == "" || !strings.Contains(n.Integrity, "sha512-") {
				// An old package, or a shrinkwrap that leaves these out.
				if release, err = registry.Release(ctx, p.Name, p.Version); err != nil {
					return err
				}
			}
			stored[i], err = release.Store(ctx, l.Fetcher)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, p := range missing {
		l.hashes[id(p)] = stored[i]
	}
	for i, p := range tool.Packages {
		tool.Packages[i].Size, tool.Packages[i].SHA256 = l.hashes[id(p)].Size, l.hashes[id(p)].SHA256
	}
	return nil
}

// replaceScripts reads the tarballs that hash has left in the cache, each once.
func (l *locker) replaceScripts(ctx context.Context, t tree, tool *pins.NPMTool) error {
	if l.DryRun {
		return nil
	}
	known := map[string]contents{}
	read := func(p pins.NPMPackage) (contents, error) {
		if c, ok := known[p.Path]; ok {
			return c, nil
		}
		tarball, err := l.Fetcher.Open(ctx, input(tool.Artifact(p)))
		if err != nil {
			return contents{}, err
		}
		defer func() { _ = tarball.Close() }()
		known[p.Path], err = readContents(tarball)
		return known[p.Path], err
	}
	return inspection{tree: t, tool: tool, read: read}.replaceScripts()
}

func (l *locker) warnOfScripts(tool pins.NPMTool) {
	var skipped []string
	for _, p := range tool.Packages {
		if replaced := p.Path == tool.Name && len(tool.Programs) > 0; p.SkipsScript && !replaced {
			skipped = append(skipped, id(p))
		}
	}
	if len(skipped) > 0 {
		l.Warnf("npm:%s is installed without the install scripts of %s", tool.Name, strings.Join(skipped, ", "))
	}
}

func checkCommandConflicts(tool pins.NPMTool, others []pins.NPMTool) error {
	for _, other := range others {
		for _, command := range slices.Sorted(maps.Keys(tool.Commands)) {
			if _, taken := other.Commands[command]; taken {
				return fmt.Errorf("the npm packages %s and %s both have the command %q: keep one", other.Name, tool.Name, command)
			}
		}
	}
	return nil
}
