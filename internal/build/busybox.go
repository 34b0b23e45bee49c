package build

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"

	"boxbuild/internal/debfile"
	"boxbuild/internal/fetch"
	"boxbuild/llb"
	"boxbuild/pins"
)

// maxBusybox is several times the size of the real program.
const maxBusybox = 16 << 20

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
	var program []byte
	err = debfile.Walk(debPath, func(header *tar.Header, content io.Reader) (err error) {
		if path.Clean(header.Name) == "usr/bin/busybox" {
			program, err = io.ReadAll(io.LimitReader(content, maxBusybox))
		}
		return err
	})
	if err == nil && program == nil {
		err = fmt.Errorf("it has no usr/bin/busybox")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot unpack the apt package %s %s: %w", pin.Name, pin.Version, err)
	}
	s.busyboxes[file.Name] = program
	return program, nil
}
