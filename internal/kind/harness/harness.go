// Package harness provides the tree that configures opencode, from a git
// commit, a folder or the starter that is built in, as one canonical archive.
// The host needs no git.
package harness

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/secret"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

//go:embed all:starter
var starter embed.FS

var (
	fullCommit = text.Regexp(`^[0-9a-f]{40}$`)
	// repositoryURL is "scheme://..." or ssh's "user@host:path".
	repositoryURL = text.Regexp(`^([a-zA-Z][a-zA-Z0-9+.-]*://|[\w.-]+@[\w.-]+:)`)
)

// setting chooses the harness.
var setting = fault.Field("Choice.Harness")

// UseStarter is the advice for a harness that cannot be fetched or installed.
var UseStarter = fault.Messagef("`%s` uses the built-in harness instead; so does %s, which labels the image as drifted.",
	setting.Is(pins.HarnessStarter), fault.Field("Choice.Fallback"))

// Source is a chosen harness.
type Source struct {
	// Pin holds no credentials.
	Pin pins.Harness

	// A Source has either a repository, with its credentials, or its archive already.
	repository string
	archive    []byte
}

// Select reads the name of a harness: "pinned" (or nothing), "starter", "none",
// a folder, or a repository's URL with an optional "#ref". It calls resolve only
// to turn a ref that is not a full commit id into one.
func Select(spec string, pinned pins.Harness, resolve func(repository, ref string) (string, error)) (*Source, error) {
	fromGit := func(kind pins.HarnessKind, repository, ref string) (*Source, error) {
		commit := strings.ToLower(ref)
		if !fullCommit().MatchString(commit) {
			var err error
			if commit, err = resolve(repository, ref); err != nil {
				return nil, err
			}
		}
		return &Source{Pin: pins.Harness{Kind: kind, Repository: public(repository), Commit: commit}, repository: repository}, nil
	}
	switch {
	case spec == "" || spec == string(pins.HarnessPinned):
		return fromGit(pins.HarnessPinned, pinned.Repository, pinned.Commit)
	case spec == string(pins.HarnessNone):
		return fromTree(pins.HarnessNone, &tree{})
	case spec == string(pins.HarnessStarter):
		files, err := fs.Sub(starter, "starter")
		if err != nil {
			return nil, err
		}
		t, err := readFolder(files, hasShebang, func(string) bool { return false })
		if err != nil {
			return nil, err
		}
		return fromTree(pins.HarnessStarter, t)
	case repositoryURL().MatchString(spec):
		repository, ref, _ := strings.Cut(spec, "#")
		if _, err := endpoint(repository); err != nil {
			return nil, fault.Errorf("%s: %w", setting.Is(web.Redact(spec)), err)
		}
		return fromGit(pins.HarnessCustom, repository, ref)
	}
	return fromFolder(spec)
}

// IsFolder reports whether Select treats a name as a folder.
func IsFolder(spec string) bool {
	words := []pins.HarnessKind{"", pins.HarnessPinned, pins.HarnessNone, pins.HarnessStarter}
	return !slices.Contains(words, pins.HarnessKind(spec)) && !repositoryURL().MatchString(spec)
}

func fromFolder(dir string) (*Source, error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Errorf("there is no harness %q; %s takes pinned, starter, none, a folder, or a git URL with an optional #ref", public(dir), setting)
	} else if err != nil {
		return nil, fault.Errorf("%s needs a folder: %w", setting, err)
	}
	defer func() { _ = root.Close() }()
	// This comes first, so that a mistaken "--harness ~" is not read to its end.
	if _, err := root.Lstat(installer); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("harness folder %s: %w", dir, errNoInstaller)
	}
	t, err := readFolder(root.FS(), hasExecuteBit, secret.NewFilter(dir).Excludes)
	if err == nil {
		err = t.usable()
	}
	if err != nil {
		return nil, fmt.Errorf("harness folder %s: %w", dir, err)
	}
	return fromTree(pins.HarnessCustom, t)
}

func fromTree(kind pins.HarnessKind, t *tree) (*Source, error) {
	archive, err := t.pack()
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(archive)
	return &Source{Pin: pins.Harness{Kind: kind, SHA256: hex.EncodeToString(sum[:])}, archive: archive}, nil
}

// Archive returns the canonical tar: the raw commit object as "commit", if
// there is one, and the files under "tree/". A commit is fetched once, and
// checked against its id each time. If it cannot be fetched, the error is a
// *fetch.UnavailableError.
func (s *Source) Archive(ctx context.Context, f *fetch.Fetcher) ([]byte, error) {
	if s.Pin.Commit == "" {
		return s.archive, nil
	}
	path, err := f.Cached(ctx, fetch.Entry{
		Name: s.name(),
		Key:  fetch.CommitKey(s.Pin.Commit),
		Verify: func(file *os.File) error {
			_, err := s.canonical(file)
			return err
		},
		Fill: func(ctx context.Context, file *fetch.Partial) error {
			archive, err := s.download(ctx, f.Web())
			if err == nil {
				_, err = file.Write(archive)
			}
			return err
		},
	})
	if missing, ok := errors.AsType[*fetch.InputError](err); ok {
		// The error may be shared with other callers.
		failure := *missing
		failure.Fix = fault.Messagef("%s %s", failure.Fix, UseStarter)
		return nil, &fetch.UnavailableError{InputError: &failure}
	} else if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return s.canonical(file)
}

// Reach fetches the commit, if there is one, and keeps nothing.
func (s *Source) Reach(ctx context.Context, client *web.Client) (err error) {
	if s.Pin.Commit != "" {
		_, err = s.download(ctx, client)
	}
	return err
}

// input says how to get the archive of the artifact that stands for s.Pin.
func (s *Source) input(a pins.Artifact) fetch.Input {
	in := fetch.Input{Artifact: a, Read: s.Archive}
	if s.Pin.Commit != "" {
		in.Probe = func(ctx context.Context, f *fetch.Fetcher) error { return s.Reach(ctx, f.Web()) }
	}
	return in
}

func (s *Source) name() string {
	if s.Pin.Commit == "" {
		return "harness " + string(s.Pin.Kind)
	}
	return "harness " + s.Pin.Commit
}

// canonical checks a stored archive against the commit. It packs the tree
// anew, so that nothing which the commit does not cover gets through.
func (s *Source) canonical(stored io.Reader) ([]byte, error) {
	t, err := unpack(stored)
	if err == nil {
		err = t.verify(s.Pin.Commit)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name(), err)
	}
	return t.pack()
}

func (s *Source) download(ctx context.Context, client *web.Client) ([]byte, error) {
	objects, err := remote{client: client, url: s.repository}.fetchCommit(ctx, s.Pin.Commit)
	if err != nil {
		return nil, failure(ctx, s.name(), s.repository, err)
	}
	t, err := readCommit(objects, s.Pin.Commit)
	if err == nil {
		err = t.usable()
	}
	if err == nil {
		err = t.verify(s.Pin.Commit)
	}
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", s.name(), s.Pin.Repository, err)
	}
	return t.pack()
}

// public returns a repository's address without secrets. The user of an ssh
// address is not secret, and is needed to connect.
func public(repository string) string {
	user, _, _ := strings.Cut(strings.TrimPrefix(repository, "ssh://"), "@")
	if !strings.Contains(user, ":") || strings.HasPrefix(repository, "file://") {
		return repository
	}
	return web.Redact(repository)
}
