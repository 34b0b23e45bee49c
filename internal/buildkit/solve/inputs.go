package solve

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/tonistiigi/fsutil"
	fstypes "github.com/tonistiigi/fsutil/types"

	"boxbuild/llb"
)

// Content is the bytes behind an llb.File. Open is called only when the
// builder does not hold them yet, so downloads and steps run side by side.
type Content struct {
	Size int64
	Open func() (io.ReadCloser, error)
}

// Supply finds the content of an input's file.
type Supply func(context.Context, llb.File) (Content, error)

// Mode is the mode with which a file is served.
func Mode(file llb.File) fs.FileMode {
	if file.Member != "" {
		return 0o755
	}
	return 0o644
}

func (r *Request) locals(ctx context.Context, fail context.CancelCauseFunc) map[string]fsutil.FS {
	locals, order := map[string]fsutil.FS{}, &precedence{}
	for _, target := range r.Targets {
		for _, input := range target.Inputs {
			files := slices.SortedFunc(slices.Values(input.Files), func(a, b llb.File) int { return byName(a, b.Name) })
			locals[input.Name] = &inputFS{ctx: ctx, fail: fail, supply: r.Supply, files: files, order: order, urgent: input.Urgent}
		}
	}
	return locals
}

func byName(file llb.File, name string) int { return strings.Compare(file.Name, name) }

// inputFS is a flat folder with fixed owners, modes and times.
type inputFS struct {
	ctx context.Context
	// fail ends the solve with an input's own error. BuildKit would lose it: it
	// treats a file that does not open as empty.
	fail   context.CancelCauseFunc
	supply Supply
	files  []llb.File
	order  *precedence
	urgent bool
}

func (f *inputFS) Walk(_ context.Context, _ string, visit fs.WalkDirFunc) error {
	for _, file := range f.files {
		content, err := f.supply(f.ctx, file)
		if err != nil {
			f.fail(err)
			return err
		}
		stat := &fstypes.Stat{Path: file.Name, Mode: uint32(Mode(file)), Size: content.Size}
		if err := visit(file.Name, &fsutil.DirEntryInfo{Stat: stat}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (f *inputFS) Open(name string) (io.ReadCloser, error) {
	i, found := slices.BinarySearchFunc(f.files, name, byName)
	if !found {
		return nil, fs.ErrNotExist
	}
	content, err := f.supply(f.ctx, f.files[i])
	var reader io.ReadCloser
	if err == nil {
		end := f.order.take(f.urgent)
		reader, err = content.Open()
		end()
	}
	if err != nil {
		f.fail(err)
		// A failed read, unlike a failed open, leaves no empty file in the builder.
		broken, writer := io.Pipe()
		writer.CloseWithError(err)
		return broken, nil
	}
	return watchedReader{reader, f.fail}, nil
}

// watchedReader ends the solve when a read fails. The transfer would wait for ever.
type watchedReader struct {
	io.ReadCloser
	fail context.CancelCauseFunc
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		r.fail(fmt.Errorf("cannot read an input of the build: %w\nCheck the cache's disk, or move the cache with XDG_CACHE_HOME", err))
	}
	return n, err
}
