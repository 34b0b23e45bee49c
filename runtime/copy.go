package runtime

import (
	"context"
	"io"

	"boxbuild/internal/box/transfer"
)

// CopyOptions adjust a copy between the host and a sandbox.
type CopyOptions struct {
	// FollowLink copies what the source leads to, if it is a symlink.
	// Symlinks inside a folder are always copied as they are.
	FollowLink bool
	// Overwrite lets a folder that comes out of a sandbox replace files of the host.
	// Without it such a copy fails with [ErrConflict], and changes nothing.
	Overwrite bool
}

// Copied tells what a copy did.
type Copied struct {
	// Path is where the copy is, on the side that received it. It is "" for a tar stream.
	Path string `json:"path"`
	// Files counts all but folders, and Bytes is their size.
	Files   int       `json:"files"`
	Bytes   int64     `json:"bytes"`
	Skipped []Skipped `json:"skipped"`
}

// Skipped is a path that a copy left out, with all that is in it.
type Skipped struct {
	// Path is relative to the source.
	Path   string     `json:"path"`
	Reason SkipReason `json:"reason"`
}

// SkipReason says why a copy left a path out.
type SkipReason string

const (
	// SkipHidden is for a file that is secret or hidden from the sandbox, in either direction.
	SkipHidden = SkipReason(transfer.Hidden)
	// SkipGit is for git's own folder, whose hooks and configuration git would run on the host.
	SkipGit = SkipReason(transfer.Git)
	// SkipLink is for a symlink that would lead out of the copy on the host, or into git's folder.
	SkipLink = SkipReason(transfer.Link)
	// SkipSpecial is for a device, a pipe or a socket.
	SkipSpecial = SkipReason(transfer.Special)
)

// CopyTo copies a file or folder of the host into a running sandbox, where it belongs to
// the box's user. It can write only where a command in the box could.
//
// Paths work as for 'docker cp'. One in the box may be relative to /workspace. If dest is a
// folder, the copy goes into it, and a source that ends in "/." stands for its contents. Modes
// and times are kept. Files take their place only once all have arrived.
func (s *Sandboxes) CopyTo(ctx context.Context, workspaceID, source, dest string, opts CopyOptions) (Copied, error) {
	return s.copy(ctx, workspaceID, func(box transfer.Box) (transfer.Result, error) {
		return box.CopyTo(ctx, source, dest, transfer.Options(opts))
	})
}

// CopyFrom is [Sandboxes.CopyTo] in the other direction. It reads only what a command in the box
// could, and trusts none of that: nothing is written outside dest, through a link or into
// git's own folder, and no setuid bit is kept.
func (s *Sandboxes) CopyFrom(ctx context.Context, workspaceID, source, dest string, opts CopyOptions) (Copied, error) {
	return s.copy(ctx, workspaceID, func(box transfer.Box) (transfer.Result, error) {
		return box.CopyFrom(ctx, source, dest, transfer.Options(opts))
	})
}

// CopyTarTo unpacks a tar stream, which may be compressed, into the folder dest of a
// running sandbox. A Read that blocks may outlive the call.
func (s *Sandboxes) CopyTarTo(ctx context.Context, workspaceID string, archive io.Reader, dest string) (Copied, error) {
	return s.copy(ctx, workspaceID, func(box transfer.Box) (transfer.Result, error) {
		return box.CopyTarTo(ctx, archive, dest)
	})
}

// CopyTarFrom writes a file or folder of a running sandbox as a tar stream. No name in it
// leads out of its folder or through a link. Unlike [Sandboxes.CopyFrom], it keeps every
// symlink and git's own folders, so take care where you unpack it.
func (s *Sandboxes) CopyTarFrom(ctx context.Context, workspaceID, source string, archive io.Writer, opts CopyOptions) (Copied, error) {
	return s.copy(ctx, workspaceID, func(box transfer.Box) (transfer.Result, error) {
		return box.CopyTarFrom(ctx, source, archive, transfer.Options(opts))
	})
}

func (s *Sandboxes) copy(ctx context.Context, workspaceID string, do func(transfer.Box) (transfer.Result, error)) (Copied, error) {
	box, err := s.all.Transfer(ctx, workspaceID)
	if err != nil {
		return Copied{}, err
	}
	result, err := do(box)
	if err != nil {
		return Copied{}, err
	}
	copied := Copied{Path: result.Path, Files: result.Files, Bytes: result.Bytes, Skipped: []Skipped{}}
	for _, skipped := range result.Skipped {
		copied.Skipped = append(copied.Skipped, Skipped{skipped.Path, SkipReason(skipped.Reason)})
	}
	return copied, nil
}
