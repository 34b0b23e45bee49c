package build

import (
	"context"
	"fmt"
	"io"

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind/all"
	"boxbuild/llb"
)

// A supplier serves the files of some boxes' graphs.
type supplier struct {
	fetcher *fetch.Fetcher
	// inputs is keyed by hash.
	inputs map[string]input
}

type input struct {
	fetch.Input
	box *Box
}

// supplier eagerly reads the inputs that are not plain downloads. They are small,
// the most likely to be unreachable, and their sizes are not known in advance.
func (c *Client) supplier(ctx context.Context, boxes []*Box) (*supplier, error) {
	fetcher, err := c.fetcher()
	if err != nil {
		return nil, err
	}
	s := &supplier{fetcher: fetcher, inputs: map[string]input{}}
	for _, box := range boxes {
		for _, in := range box.inputs(box.Pins.Downloads()) {
			if in.Read != nil {
				data, err := in.Read(ctx, fetcher)
				if err != nil {
					return nil, markInputError(err, box, in.Artifact)
				}
				in.Size, in.Read = int64(len(data)), func(context.Context, *fetch.Fetcher) ([]byte, error) { return data, nil }
			}
			s.inputs[in.Hash()] = input{in, box}
		}
	}
	return s, nil
}

func (s *supplier) supply(ctx context.Context, file llb.File) (_ solve.Content, err error) {
	in := s.inputs[file.Hash]
	content := solve.Content{Size: in.Size, Open: func() (io.ReadCloser, error) { return s.open(ctx, in, file.Member) }}
	if file.Member != "" {
		// BuildKit asks for the size in every build, and unpacking takes longer than
		// most of a small rebuild.
		content.Size, err = records.Once(records.Default(), "size", file.Name, func() (int64, error) {
			member, err := s.open(ctx, in, file.Member)
			if err != nil {
				return 0, err
			}
			return member.Size(), nil
		})
	}
	return content, err
}

func (s *supplier) open(ctx context.Context, in input, member string) (fetch.Content, error) {
	content, err := s.fetcher.Open(ctx, in.Input)
	if err != nil || member == "" {
		return content, markInputError(err, in.box, in.Artifact)
	}
	defer func() { _ = content.Close() }()
	data, err := all.Of(in.Artifact).Extract(content.SectionReader, member)
	if err != nil {
		err = fmt.Errorf("cannot extract %s from the %s: %w", member, in.Title, err)
	}
	return fetch.InMemory(data), err
}
