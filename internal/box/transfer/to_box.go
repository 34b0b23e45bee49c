package transfer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// The two names at the top of a stream to the box. The second comes last.
const (
	filesEntry    = "files"
	completeEntry = "complete"
)

// CopyTo copies a file or folder of the host to dest in the box.
func (b Box) CopyTo(ctx context.Context, source, dest string, opts Options) (Result, error) {
	name := nameOf(source)
	real, err := b.onHost(source, opts.FollowLink || name == "" || strings.HasSuffix(source, "/"))
	if err != nil {
		return Result{}, err
	}
	info, err := os.Lstat(real)
	switch {
	case files.Absent(err):
		return Result{}, fault.Of(fault.ErrNotFound, "the host has no %s", real)
	case err != nil:
		return Result{}, err
	case isSpecial(info.Mode()):
		return Result{}, fault.Invalid("%s is a device, pipe or socket; only files, folders and symlinks are copied", real)
	case !info.IsDir() && (name == "" || strings.HasSuffix(source, "/")):
		return Result{}, fault.Invalid("%s is not a folder; name it without a / after it", real)
	}

	kind := "file"
	var secrets []string
	if info.IsDir() {
		kind = "folder"
		if secrets, err = b.Secrets(real); err != nil {
			return Result{}, err
		}
	}
	return b.send(ctx, dest, name, kind, func(p *packer) error {
		parent, err := os.OpenRoot(filepath.Dir(real))
		if err != nil {
			return err
		}
		defer func() { _ = parent.Close() }()
		p.source, p.secrets = real, secrets
		return p.addPath(parent, filepath.Base(real), ".")
	})
}

// CopyTarTo unpacks a tar stream, which may be compressed, into a folder of the box.
func (b Box) CopyTarTo(ctx context.Context, archive io.Reader, dest string) (Result, error) {
	return b.send(ctx, dest, "", "archive", func(p *packer) error { return p.addArchive(archive) })
}

func (b Box) send(ctx context.Context, dest, name, kind string, fill func(*packer) error) (Result, error) {
	dest, err := inBox(dest)
	if err != nil {
		return Result{}, err
	}
	packed := make(chan Result, 1)
	var result Result
	err = b.exchange(ctx, []string{"receive", dest, name, kind}, func(w io.Writer) error {
		p := &packer{out: tar.NewWriter(w), buffer: make([]byte, bufferSize)}
		if err := fill(p); err != nil {
			return err
		}
		packed <- p.result
		return errors.Join(p.out.WriteHeader(&tar.Header{Name: completeEntry, ModTime: time.Now()}), p.out.Close())
	}, func(r reply, rest io.Reader) error {
		select {
		case result = <-packed:
		default:
			return errors.New("the sandbox replied before it had all the files")
		}
		result.Path = r.Path
		return awaitEnd(rest)
	})
	return result, err
}

func isSpecial(mode fs.FileMode) bool { return mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

// A packer writes the stream to the box.
type packer struct {
	out    *tar.Writer
	buffer []byte
	result Result
	// source is the real path that is packed, and secrets are those in it to leave out.
	source  string
	secrets []string
}

// add writes one entry, whose name is relative to the source.
func (p *packer) add(h *tar.Header, content io.Reader) error {
	clean := plainHeader(h, path.Join(filesEntry, h.Name))
	if err := p.out.WriteHeader(clean); err != nil {
		return err
	}
	p.result.count(clean)
	if clean.Size == 0 {
		return nil
	}
	n, err := io.CopyBuffer(p.out, io.LimitReader(content, clean.Size), p.buffer)
	if err == nil && n < clean.Size {
		err = errors.New("it shrank while it was read; try again")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(p.source, h.Name), err)
	}
	return nil
}

// addPath writes the file or folder base of parent, under name.
func (p *packer) addPath(parent *os.Root, base, name string) error {
	if slices.Contains(p.secrets, filepath.Join(p.source, name)) {
		p.result.skip(name, Hidden)
		return nil
	}
	info, err := parent.Lstat(base)
	if err != nil {
		return withPath(parent, err)
	}
	h := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case info.IsDir():
		h.Typeflag = tar.TypeDir
		err = p.addFolder(parent, base, h)
	case info.Mode().IsRegular():
		h.Typeflag, h.Size = tar.TypeReg, info.Size()
		err = p.addFile(parent, base, info, h)
	case isSpecial(info.Mode()):
		p.result.skip(name, Special)
	default:
		h.Typeflag = tar.TypeSymlink
		if h.Linkname, err = parent.Readlink(base); err == nil {
			err = p.add(h, nil)
		}
	}
	return withPath(parent, err)
}

func (p *packer) addFile(parent *os.Root, base string, want fs.FileInfo, h *tar.Header) error {
	// A running box can put a link or a pipe in the file's place.
	file, err := parent.OpenFile(base, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if got, err := file.Stat(); err != nil || !os.SameFile(want, got) {
		return errReplaced(parent, base)
	}
	return p.add(h, file)
}

func (p *packer) addFolder(parent *os.Root, base string, h *tar.Header) error {
	folder, err := openFolder(parent, base)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	list, err := folder.Open(".")
	if err != nil {
		return withPath(folder, err)
	}
	names, err := list.Readdirnames(-1)
	if err := errors.Join(err, list.Close(), p.add(h, nil)); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		// The destination may be in this very folder, which the box has mounted.
		if strings.HasPrefix(name, incomingPrefix) {
			continue
		}
		if err := p.addPath(folder, name, path.Join(h.Name, name)); err != nil {
			return err
		}
	}
	return nil
}

// incomingPrefix starts the name of inbox.py's temporary folder.
const incomingPrefix = ".boxbuild-incoming-"

// addArchive writes the entries of the caller's tar stream.
func (p *packer) addArchive(archive io.Reader) error {
	if err := p.add(&tar.Header{Typeflag: tar.TypeDir, Name: ".", Mode: 0o700}, nil); err != nil {
		return err
	}
	entries := 0
	err := files.WalkTar(archive, math.MaxInt64-1, func(h *tar.Header, content io.Reader) error {
		entries++
		h.Name = path.Clean(strings.TrimLeft(h.Name, "/"))
		if !filepath.IsLocal(h.Name) {
			return fmt.Errorf("%.200q leads out of the folder", h.Name)
		}
		switch h.Typeflag {
		case tar.TypeXGlobalHeader:
			return nil
		case tar.TypeGNUSparse:
			h.Typeflag = tar.TypeReg
		case tar.TypeLink:
			h.Linkname = path.Join(filesEntry, path.Clean("/"+h.Linkname))
		case tar.TypeReg, tar.TypeDir, tar.TypeSymlink:
		default:
			p.result.skip(h.Name, Special)
			return nil
		}
		return p.add(h, content)
	})
	if err == nil && entries == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return fault.Invalid("cannot unpack the input: %w; give a tar stream, as 'tar -c DIR' writes", err)
	}
	return nil
}
