package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/secret"
	"boxbuild/pins"
)

// This file is the harness that a declaration's HarnessSource names.

func isDeclared(d pins.Declaration) bool {
	return d.HarnessSource != "" && d.HarnessSource != string(pins.HarnessPinned)
}

func blame(err error) error { return &kind.PinError{Kind: pins.KindHarness, Pin: pinName, Err: err} }

// redacted is a source as a message may show it.
func redacted(spec string) string {
	repository, _, _ := strings.Cut(spec, "#")
	if !repositoryURL().MatchString(spec) || public(repository) == repository {
		return spec
	}
	return public(repository)
}

func checkSource(spec string) error {
	if IsFolder(spec) {
		return kind.CheckPath(spec)
	} else if !repositoryURL().MatchString(spec) {
		return nil
	}
	repository, _, _ := strings.Cut(spec, "#")
	switch {
	case strings.HasPrefix(strings.ToLower(spec), "file:"):
		return errors.New("a file: address leads out of the project; name a folder in it, or a server")
	case public(repository) != repository:
		return fmt.Errorf("%s holds a login, which would end up in the lock; put that in ~/.netrc", web.Redact(spec))
	}
	_, err := endpoint(repository)
	return err
}

// partialPin is the part of a pin that follows from its source alone. That is
// the whole pin for the starter, which is built into boxbuild.
func partialPin(spec string) pins.Harness {
	repository, _, _ := strings.Cut(spec, "#")
	if repositoryURL().MatchString(spec) {
		return pins.Harness{Kind: pins.HarnessCustom, Repository: repository}
	} else if IsFolder(spec) {
		return pins.Harness{Kind: pins.HarnessCustom}
	}
	return pins.Harness{Kind: pins.HarnessKind(spec)}
}

func matchesSource(locked pins.Harness, spec string) bool {
	want := partialPin(spec)
	if want.Repository != "" {
		want.Commit = locked.Commit
		_, ref, _ := strings.Cut(strings.ToLower(spec), "#")
		return locked == want && fullCommit().MatchString(locked.Commit) && (ref == locked.Commit || !fullCommit().MatchString(ref))
	} else if IsFolder(spec) {
		want.SHA256 = locked.SHA256
		return locked == want && len(locked.SHA256) == 64
	}
	return locked == want
}

func resolveDeclared(ctx context.Context, j *kind.Job) (pins.Harness, error) {
	spec := j.Next.Declaration.HarnessSource
	pin := partialPin(spec)
	switch {
	case IsFolder(spec):
		secrets := secret.NewFilter(j.Dir)
		source, err := fromProject(j.Dir, spec, secrets)
		if err != nil {
			return pin, err
		}
		j.Warnings = append(j.Warnings, secrets.Notes()...)
		return source.Pin, nil
	case pin.Repository == "":
		return pin, nil
	case !j.Move && j.Trusts(pinName) && j.Old.Declaration.HarnessSource == spec && matchesSource(j.Old.Boxes[0].Harness, spec):
		return j.Old.Boxes[0].Harness, nil
	}
	_, ref, _ := strings.Cut(spec, "#")
	var err error
	pin.Commit, err = Resolve(ctx, j.Fetcher.Web(), pin.Repository, ref)
	return pin, err
}

// fromProject gives the same tree for every checkout of a folder.
func fromProject(dir, folder string, secrets *secret.Filter) (*Source, error) {
	root, err := kind.OpenProject(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	folder = path.Clean(folder)
	if _, err := root.Lstat(path.Join(folder, installer)); err != nil {
		return nil, fmt.Errorf("the harness %q must be starter, none, a git URL, or a folder inside the project that has an %s: %w", folder, installer, err)
	}
	files, err := fs.Sub(root.FS(), folder)
	if err != nil {
		return nil, err
	}
	t, err := readFolder(files, func(_ fs.FileMode, data []byte) (filemode.FileMode, []byte) {
		data = kind.Portable(data)
		return fileMode(kind.IsProgram(data)), data
	}, func(name string) bool { return secrets.Excludes(path.Join(folder, name)) })
	if err == nil {
		err = t.usable()
	}
	if err != nil {
		return nil, fmt.Errorf("harness folder %s: %w", folder, err)
	}
	return fromTree(pins.HarnessCustom, t)
}

// lockedFolder reads the declared folder, if it is as it was locked.
func lockedFolder(dir string, d pins.Declaration, box pins.Box) (source *Source, problems kind.Problems) {
	source, err := fromProject(dir, d.HarnessSource, secret.NewFilter(dir))
	if err != nil {
		problems.Add(d.HarnessSource, "sha256:"+box.Harness.SHA256, err.Error())
	} else if source.Pin != box.Harness {
		problems.Add(d.HarnessSource, "sha256:"+box.Harness.SHA256, "sha256:"+source.Pin.SHA256)
	}
	return source, problems
}

func projectHashes(d pins.Declaration, box pins.Box) map[string]string {
	if !IsFolder(d.HarnessSource) {
		return nil
	}
	return map[string]string{d.HarnessSource: "sha256:" + box.Harness.SHA256}
}

func checkProject(dir string, d pins.Declaration, box pins.Box) (problems kind.Problems) {
	if IsFolder(d.HarnessSource) {
		_, problems = lockedFolder(dir, d, box)
	}
	return problems
}

func useDeclared(ctx context.Context, s *kind.Selection) error {
	switch locked := s.Box.Harness; {
	case locked.Commit != "":
		return use(ctx, s, locked.Repository+"#"+locked.Commit)
	case !IsFolder(s.Declaration.HarnessSource):
		return use(ctx, s, s.Declaration.HarnessSource)
	}
	source, problems := lockedFolder(s.Dir, s.Declaration, s.Box)
	if len(problems) == 0 {
		source.serve(s)
	}
	return problems.Err()
}

// Completed gives a locked box the hash of this boxbuild's starter, if it has that harness.
func Completed(box pins.Box) pins.Box {
	if box.Harness == partialPin(string(pins.HarnessStarter)) {
		if source, err := Select(string(pins.HarnessStarter), box.Harness, nil); err == nil {
			box.Harness = source.Pin
		}
	}
	return box
}
