package build

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"sync"

	"boxbuild/internal/apt"
	"boxbuild/internal/fetch"
	"boxbuild/internal/solve"
	"boxbuild/llb"
	"boxbuild/pins"
)

const (
	busyboxPath = "usr/bin/busybox"
	// maxBusybox is several times the size of the real program.
	maxBusybox = 16 << 20
)

// busybox serves the program out of its verified .deb. BuildKit asks for its size
// in every build, and unpacking it takes longer than most of a small rebuild, so
// the size is remembered.
func (s *supplier) busybox(ctx context.Context, file llb.File, pin pins.Deb) (solve.Content, error) {
	extract := func() ([]byte, error) {
		debPath, err := s.fetcher.Get(ctx, fetch.DebInput(pin))
		if err != nil {
			return nil, orUnavailable(err, s.plans[file.Name], aptDrift)
		}
		program, err := extractBusybox(debPath)
		if err != nil {
			return nil, fmt.Errorf("cannot take %s out of the apt package %s %s: %w", busyboxPath, pin.Name, pin.Version, err)
		}
		return program, nil
	}
	known, _ := s.busyboxes.LoadOrStore(file.Name, sync.OnceValues(extract))
	program := known.(func() ([]byte, error))

	var size int64
	if !recall(sizeOf, file.Name, &size) {
		data, err := program()
		if err != nil {
			return solve.Content{}, err
		}
		size = int64(len(data))
		remember(sizeOf, file.Name, size)
	}
	return solve.Content{Size: size, Open: func() (io.ReadCloser, error) {
		data, err := program()
		return io.NopCloser(bytes.NewReader(data)), err
	}}, nil
}

func extractBusybox(debPath string) (program []byte, err error) {
	deb, err := os.Open(debPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = deb.Close() }()
	err = apt.ReadDeb(deb, apt.DataPart, func(files *tar.Reader) error {
		for {
			header, err := files.Next()
			if err != nil {
				return err
			}
			if path.Clean(header.Name) == busyboxPath {
				program, err = io.ReadAll(io.LimitReader(files, maxBusybox))
				return err
			}
		}
	})
	return program, err
}
