package harness

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// Kind is the tree that configures the agent.
var Kind = kind.Kind{
	Name: pins.KindHarness, Validate: validate, Requests: requests, Check: check, Resolve: resolveLock,
	CheckProject: checkProject, FromProject: projectHashes, List: list, Choose: chooseHarness,
	Input: func(a pins.Artifact) fetch.Input {
		return (&Source{Pin: pins.Harness{Repository: a.File, Commit: a.Commit}, repository: a.File}).input(a)
	},
	Fallback: &kind.Fallback{
		Drift: "the starter harness in place of the chosen one", Advice: UseStarter,
		Apply: func(ctx context.Context, s *kind.Selection) error { return use(ctx, s, string(pins.HarnessStarter)) },
		// The step does not print this for a harness that differs from its pin: someone must look into that.
		Fixes: func(box pins.Box, err error) bool {
			return box.Harness.Kind != pins.HarnessStarter && strings.Contains(err.Error(), "the harness's install.sh exited with ")
		},
	},
	Identify: kind.NoData("no database covers a harness"),
}

const pinName = "HARNESS_REF"

var commitPrefix = text.Regexp(`^[0-9a-f]{7,40}$`)

func validate(d pins.Declaration) (errs kind.Errors) {
	errs.Need(commitPrefix().MatchString(string(d.Harness)), "%s %q is not a commit id (7 to 40 lower-case hex digits); a branch or tag can move", pinName, d.Harness)
	errs.Need(!strings.Contains(d.HarnessRepository, "@"), "HarnessRepository holds a login, which would end up in the lock")
	if err := checkSource(d.HarnessSource); err != nil {
		errs = append(errs, blame(fmt.Errorf("cannot use the harness: %w", err)))
	}
	return errs
}

func requests(d pins.Declaration) []kind.Request {
	if isDeclared(d) {
		return []kind.Request{{Pin: pinName, Asked: redacted(d.HarnessSource)}}
	}
	return []kind.Request{{Pin: pinName, Asked: fmt.Sprintf("%s of %s", d.Harness, d.HarnessRepository)}}
}

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	locked := box.Harness
	if isDeclared(d) {
		if !matchesSource(locked, d.HarnessSource) {
			problems.Add(pinName, d.HarnessSource, strings.TrimSpace(string(locked.Kind)+" "+locked.Commit+locked.SHA256))
		}
	} else if !fullCommit().MatchString(locked.Commit) || !strings.HasPrefix(locked.Commit, string(d.Harness)) {
		problems.Add(pinName, "the full id of "+string(d.Harness), locked.Commit)
	} else if locked.Repository != d.HarnessRepository {
		problems.Add(pinName, d.HarnessRepository, locked.Repository)
	}
	return problems
}

func resolveLock(ctx context.Context, j *kind.Job) error {
	d := &j.Next.Declaration
	if isDeclared(*d) {
		pin, err := resolveDeclared(ctx, j)
		if err != nil {
			return blame(err)
		}
		for i := range j.Next.Boxes {
			j.Next.Boxes[i].Harness = pin
		}
		return nil
	}
	ref := string(d.Harness)
	if j.Move && agent.Choice(d.Agent).Row().Config != "" {
		ref = "HEAD"
	} else if len(j.Old.Boxes) > 0 && j.Trusts(pinName) && strings.HasPrefix(j.Old.Boxes[0].Harness.Commit, ref) {
		// An abbreviation of the locked commit means that commit, and needs no network.
		ref = j.Old.Boxes[0].Harness.Commit
	}
	commit, err := expand(ctx, j.Env, d.HarnessRepository, ref)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(commit, string(d.Harness)) {
		d.Harness = pins.HarnessRef(commit)
	}
	for i := range j.Next.Boxes {
		j.Next.Boxes[i].Harness = pins.Harness{Kind: pins.HarnessPinned, Repository: d.HarnessRepository, Commit: commit}
	}
	return nil
}

// expand resolves "HEAD" or a commit id, which may be abbreviated.
func expand(ctx context.Context, e kind.Env, repository, ref string) (string, error) {
	commit, err := Resolve(ctx, e.Fetcher.Web(), repository, ref)
	if refused, ok := errors.AsType[*fetch.InputError](err); ok {
		// Its own advice is about choosing another harness, which does not apply here.
		err = errors.Join(refused.Tried...)
		if refused.Status == fetch.Unreachable {
			err = fmt.Errorf("%w: %w", web.ErrUnreachable, err)
		}
	}
	if err == nil && ref != "HEAD" && !strings.HasPrefix(commit, ref) {
		err = fmt.Errorf("the repository has a branch or tag of that name, at %s", commit)
	}
	if err != nil {
		return "", fmt.Errorf("cannot resolve %s %s: %w; a full commit id of 40 digits needs no network", pinName, ref, err)
	}
	return commit, nil
}

func list(a pins.Artifact, f *io.SectionReader) (tree []listing.Entry, err error) {
	entries, err := listing.Tar(tar.NewReader(f))
	for _, e := range entries {
		if below, ok := strings.CutPrefix(e.Path, "/tree/"); ok {
			e.Path = path.Join(a.Dest, below)
			tree = append(tree, e)
		}
	}
	return tree, err
}

func chooseHarness(ctx context.Context, s *kind.Selection) (err error) {
	value, overridden := s.Override(pinName)
	if d := s.Declaration; isDeclared(d) {
		if s.Harness == "" && !overridden {
			return useDeclared(ctx, s)
		}
		s.Harness = cmp.Or(s.Harness, d.HarnessSource)
		s.Box.Harness = pins.Harness{Kind: pins.HarnessPinned, Repository: d.HarnessRepository, Commit: string(d.Harness)}
	}
	switch ref, pinned := strings.ToLower(value), s.Box.Harness; {
	case !overridden:
	case !commitPrefix().MatchString(ref):
		return kind.Invalidf("%s takes a commit id of 7 to 40 hex digits, not %q", pinName, value)
	case s.Harness != "" && s.Harness != string(pins.HarnessPinned):
		return kind.Invalidf("%s is a commit of the pinned harness, but another harness is chosen: add %s, or use %s",
			pinName, setting.Is(pins.HarnessPinned), setting.Is("URL#REF"))
	case !strings.HasPrefix(pinned.Commit, ref):
		if s.Box.Harness.Commit, err = kind.Ask(s, []string{pinned.Repository, ref}, func(env kind.Env) (string, error) {
			return expand(ctx, env, pinned.Repository, ref)
		}); err != nil {
			return err
		}
		s.Drift = append(s.Drift, fmt.Sprintf("harness %s in place of %s", s.Box.Harness.Commit, pinned.Commit))
	}
	return use(ctx, s, s.Harness)
}

func use(ctx context.Context, s *kind.Selection, spec string) error {
	source, err := Select(spec, s.Box.Harness, func(repository, ref string) (string, error) {
		if s.Offline {
			return "", fault.Errorf("with %s a harness needs its full commit id, as in %s",
				fault.Field("Options.Offline"), setting.Is("'"+public(repository)+"#<40 digits>'"))
		}
		env, err := s.Env()
		if err != nil {
			return "", err
		}
		return Resolve(ctx, env.Fetcher.Web(), repository, ref)
	})
	if err != nil {
		return err
	}
	source.serve(s)
	return nil
}

func (s *Source) serve(to *kind.Selection) {
	to.Box.Harness = s.Pin
	for _, a := range (pins.Box{Harness: s.Pin}).Artifacts() {
		to.Local[a.Hash()] = s.input(a)
	}
}
