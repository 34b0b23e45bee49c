package relock

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/harness"
	"boxbuild/internal/lockcheck"
	"boxbuild/internal/lockfile"
	"boxbuild/internal/web"
	"boxbuild/pins"
)

func harnessItems(box pins.Box) []Item {
	if box.Harness.Commit == "" {
		return nil
	}
	return []Item{{Kind: lockfile.Harness, Name: lockcheck.HarnessPin, Version: box.Harness.Commit, File: box.Harness.Repository}}
}

func (j *job) harness(ctx context.Context, move bool) error {
	d := &j.next.Declaration
	ref := string(d.Harness)
	if move {
		ref = "HEAD"
	} else if len(j.old.Boxes) > 0 && !j.suspect(lockfile.Harness, lockcheck.HarnessPin) {
		// An abbreviation of the locked commit means that commit, and needs no network.
		if locked := j.old.Boxes[0].Harness.Commit; strings.HasPrefix(locked, ref) {
			ref = locked
		}
	}
	commit, err := j.fullCommit(ctx, d.HarnessRepository, ref)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(commit, string(d.Harness)) {
		d.Harness = pins.HarnessRef(commit)
	}
	for i := range j.next.Boxes {
		j.next.Boxes[i].Harness = pins.Harness{Kind: pins.HarnessPinned, Repository: d.HarnessRepository, Commit: commit}
	}
	return nil
}

// fullCommit resolves "HEAD" or a commit id, which may be abbreviated.
func (e Env) fullCommit(ctx context.Context, repository, ref string) (string, error) {
	commit, err := harness.Resolve(ctx, e.Fetcher.Web(), repository, ref)
	if refused := new(*fetch.InputError); errors.As(err, refused) {
		// Its own advice is about --harness, which does not apply here.
		cause := errors.Join((*refused).Tried...)
		if (*refused).Status == fetch.Unreachable {
			cause = fmt.Errorf("%w: %w", web.ErrUnreachable, cause)
		}
		err = cause
	}
	if err == nil && ref != "HEAD" && !strings.HasPrefix(commit, ref) {
		err = fmt.Errorf("the repository has a branch or tag of that name, at %s", commit)
	}
	if err != nil {
		return "", fmt.Errorf("cannot resolve %s %s: %w; a full commit id of 40 digits needs no network", lockcheck.HarnessPin, ref, err)
	}
	return commit, nil
}
