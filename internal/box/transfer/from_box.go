package transfer

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"boxbuild/internal/fault"
)

// CopyFrom copies a file or folder of the box to dest on the host.
func (b Box) CopyFrom(ctx context.Context, source, dest string, opts Options) (Result, error) {
	target, err := b.onHost(dest, true)
	if err != nil {
		return Result{}, err
	}
	needsFolder := false
	if isFolder(target) {
		target = filepath.Join(target, nameOf(source))
	} else if !isFolder(filepath.Dir(target)) {
		return Result{}, errNoFolder(filepath.Dir(target))
	} else {
		needsFolder = strings.HasSuffix(dest, "/") || strings.HasSuffix(dest, "/.")
	}
	if info, err := os.Lstat(target); err == nil && isSpecial(info.Mode()) {
		return Result{}, fault.Invalid("%s is a device, pipe or socket; copy to a file, or print one with 'boxbuild sandbox exec ID cat FILE'", target)
	}
	if inGitFolder(target) {
		return Result{}, fault.Invalid("%s is in git's own folder, whose files git runs on the host; copy to another path, check the files, and move them", target)
	}

	if !opts.Overwrite {
		if err := b.checkNoSecret(target); err != nil {
			return Result{}, err
		}
	}

	s, err := newStage(target)
	if err != nil {
		return Result{}, err
	}
	defer s.remove()
	result := Result{Path: target}
	err = b.receive(ctx, source, opts, &result, func(h *tar.Header, content io.Reader) error {
		if h.Name == "." && h.Typeflag == tar.TypeSymlink {
			return fault.Invalid("%s is a symlink, which would lead elsewhere on the host; copy what it leads to with %s", source, fault.Field("CopyOptions.FollowLink"))
		}
		if h.Name == "." && h.Typeflag != tar.TypeDir && needsFolder {
			return errNoFolder(target)
		}
		return s.add(h, content, &result)
	})
	if err == nil {
		err = s.place(opts.Overwrite, &result)
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

// checkNoSecret refuses to replace a file that no box can touch, since neither git nor a checkpoint has it.
func (b Box) checkNoSecret(target string) error {
	if info, err := os.Lstat(target); err != nil || info.IsDir() {
		return nil
	}
	if secret, err := b.IsSecret(target); err != nil || !secret {
		return err
	}
	return fault.Of(fault.ErrConflict, "the copy would replace the secret or hidden file %s, so nothing was copied; copy to another path, or pass %s",
		target, fault.Field("CopyOptions.Overwrite"))
}

// CopyTarFrom writes a file or folder of the box as a tar stream. Only a whole one gets its end marker.
func (b Box) CopyTarFrom(ctx context.Context, source string, w io.Writer, opts Options) (Result, error) {
	buffered := bufio.NewWriterSize(w, bufferSize)
	out, buffer := tar.NewWriter(buffered), make([]byte, bufferSize)
	var result Result
	err := b.receive(ctx, source, opts, &result, func(h *tar.Header, content io.Reader) error {
		h.Name = path.Join(cmp.Or(nameOf(source), "."), h.Name)
		if h.Typeflag == tar.TypeDir {
			h.Name += "/"
		}
		result.count(h)
		if err := out.WriteHeader(h); err != nil {
			return err
		}
		_, err := io.CopyBuffer(out, content, buffer)
		return err
	})
	if err == nil {
		err = cmp.Or(out.Close(), buffered.Flush())
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

func (b Box) receive(ctx context.Context, source string, opts Options, result *Result, visit func(*tar.Header, io.Reader) error) error {
	source, err := inBox(source)
	if err != nil {
		return err
	}
	follow := ""
	if opts.FollowLink {
		follow = "follow"
	}
	return b.exchange(ctx, []string{"send", source, follow}, nil, func(r reply, stream io.Reader) error {
		for _, name := range r.Hidden {
			result.skip(name, Hidden)
		}
		return readEntries(stream, result, visit)
	})
}

// isFolder is false for a symlink.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func errNoFolder(path string) error {
	return fault.Of(fault.ErrNotFound, "the host has no folder %s; make it first", path)
}
