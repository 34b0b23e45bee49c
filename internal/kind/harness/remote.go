package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
)

const (
	// maxHistory bounds a fetch, both as sent and as unpacked in memory.
	maxHistory = 256 << 20
	// timeout ends an exchange over ssh or git://, which have no stall detection.
	timeout = 10 * time.Minute
)

var errHistoryTooLarge = fault.Errorf("it is over the limit of %d MiB; clone it, and pass the folder to %s", maxHistory>>20, setting)

// remote is a repository, which is read with git's upload-pack protocol.
type remote struct {
	client *web.Client
	url    string
}

func (r remote) references(ctx context.Context) (refs *packp.AdvRefs, err error) {
	err = r.exchange(ctx, func(_ context.Context, _ transport.UploadPackSession, advertised *packp.AdvRefs) error {
		refs = advertised
		return nil
	})
	return refs, err
}

// fetchCommit asks for the one commit without its history. Not every server
// hands out a commit by its id, so then it searches the branches and tags.
func (r remote) fetchCommit(ctx context.Context, commit string) (objects *memory.Storage, err error) {
	id := plumbing.NewHash(commit)
	err = r.exchange(ctx, func(ctx context.Context, session transport.UploadPackSession, refs *packp.AdvRefs) error {
		// Servers refuse in different ways, so any failure here falls back to the search.
		objects, _ = fetchPack(ctx, session, refs, []plumbing.Hash{id}, 1)
		return nil
	})
	if err == nil && (objects == nil || objects.Commits[id] == nil) {
		objects, err = r.fetchHistory(ctx)
	}
	if err == nil && objects.Commits[id] == nil {
		err = fmt.Errorf("%w: no branch or tag leads to this commit", web.ErrNotFound)
	}
	return objects, err
}

func (r remote) fetchHistory(ctx context.Context) (objects *memory.Storage, err error) {
	err = r.exchange(ctx, func(ctx context.Context, session transport.UploadPackSession, refs *packp.AdvRefs) (err error) {
		tips := map[plumbing.Hash]bool{}
		if refs.Head != nil {
			tips[*refs.Head] = true
		}
		for name, id := range refs.References {
			// Pull requests are left out: anyone can open one whose id begins like a pin's.
			if strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
				tips[id] = true
			}
		}
		objects, err = fetchPack(ctx, session, refs, slices.Collect(maps.Keys(tips)), 0)
		return err
	})
	return objects, err
}

type conversation func(context.Context, transport.UploadPackSession, *packp.AdvRefs) error

// exchange runs talk in a new session.
func (r remote) exchange(ctx context.Context, talk conversation) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	session, err := connect(ctx, r.client, r.url)
	if err != nil {
		return unwrapGitError(err)
	}
	defer func() { _ = session.Close() }()
	refs, err := session.AdvertisedReferencesContext(ctx)
	if err == nil {
		err = talk(ctx, session, refs)
	}
	return unwrapGitError(err)
}

// fetchPack fetches wants to a depth, or with all their history if that is 0
// or the server cannot do less.
func fetchPack(ctx context.Context, session transport.UploadPackSession, refs *packp.AdvRefs, wants []plumbing.Hash, depth int) (*memory.Storage, error) {
	req := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	req.Wants = wants
	if depth > 0 && refs.Capabilities.Supports(capability.Shallow) {
		req.Depth = packp.DepthCommits(depth)
		if err := req.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
	}
	resp, err := session.UploadPack(ctx, req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Close() }()
	pack := files.Limit(resp, maxHistory)
	if req.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, pack)
	} else if req.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, pack)
	}
	objects := &boundedStorage{Storage: memory.NewStorage()}
	if err := packfile.UpdateObjectStorage(objects, pack); err != nil {
		if errors.Is(err, files.ErrTooLarge) || objects.size > maxHistory {
			return nil, errHistoryTooLarge
		}
		return nil, fmt.Errorf("the download was interrupted: %w", err)
	}
	return objects.Storage, nil
}

// boundedStorage refuses a pack that unpacks to more than maxHistory.
type boundedStorage struct {
	*memory.Storage
	size int64
}

func (s *boundedStorage) SetEncodedObject(o plumbing.EncodedObject) (plumbing.Hash, error) {
	s.size += o.Size()
	if s.size > maxHistory {
		return plumbing.ZeroHash, errHistoryTooLarge
	}
	return s.Storage.SetEncodedObject(o)
}
