package harness

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/text"
)

var abbreviatedCommit = text.Regexp(`^[0-9a-f]{4,39}$`)

// Resolve returns the full id of the commit that ref names: a branch, a tag,
// an abbreviated id, or the default branch if it is empty or "HEAD". A full id
// comes back without a request.
func Resolve(ctx context.Context, client *web.Client, repository, ref string) (string, error) {
	id := strings.ToLower(ref)
	if fullCommit().MatchString(id) {
		return id, nil
	}
	if ref == "" {
		ref = "HEAD"
	}
	fail := func(err error) (string, error) { return "", failure(ctx, "harness "+ref, repository, err) }
	r := remote{client: client, url: repository}
	refs, err := r.references(ctx)
	if err != nil {
		return fail(err)
	}
	matches := named(refs, ref)
	if len(matches) == 0 && abbreviatedCommit().MatchString(id) {
		// No server expands an abbreviation, and only the whole history shows that it is unique.
		objects, err := r.fetchHistory(ctx)
		if err != nil {
			return fail(err)
		}
		for commit := range objects.Commits {
			if strings.HasPrefix(commit.String(), id) {
				matches = append(matches, commit)
			}
		}
	}
	switch len(matches) {
	case 0:
		return fail(fmt.Errorf("%w: it has no branch, tag or commit %q", web.ErrNotFound, ref))
	case 1:
		return matches[0].String(), nil
	}
	return "", fmt.Errorf("harness %q is ambiguous in %s: it could be %s or %s; give the full id", ref, public(repository), matches[0], matches[1])
}

// named returns the distinct commits that a name can mean.
func named(refs *packp.AdvRefs, name string) []plumbing.Hash {
	if name == "HEAD" && refs.Head != nil {
		return []plumbing.Hash{*refs.Head}
	}
	var matches []plumbing.Hash
	for _, full := range []string{name, "refs/tags/" + name, "refs/heads/" + name} {
		id, ok := refs.Peeled[full]
		if !ok {
			id, ok = refs.References[full]
		}
		if ok && (len(matches) == 0 || matches[0] != id) {
			matches = append(matches, id)
		}
	}
	return matches
}
