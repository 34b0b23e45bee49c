package build

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"os"
	"path"

	"boxbuild/internal/apt"
	"boxbuild/internal/fetch"
	"boxbuild/llb"
	"boxbuild/pins"
)

const (
	busyboxPath = "usr/bin/busybox"
	// maxBusybox is several times the size of the real program.
	maxBusybox = 16 << 20
)

// busybox takes the program out of its verified .deb, once.
func (s *supplier) busybox(ctx context.Context, file llb.File, pin pins.Deb) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if program, ok := s.busyboxes[file.Name]; ok {
		return program, nil
	}
	debPath, err := s.fetcher.Get(ctx, fetch.DebInput(pin))
	if err != nil {
		return nil, orUnavailable(err, s.plans[file.Name], aptDrift)
	}
	program, err := extractBusybox(debPath)
	if err != nil {
		return nil, fmt.Errorf("cannot take %s out of the apt package %s %s: %w", busyboxPath, pin.Name, pin.Version, err)
	}
	s.busyboxes[file.Name] = program
	return program, nil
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
