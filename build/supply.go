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

// supplier reads at once what is no plain download. That is small, and the
// likeliest to be out of reach, and its size is not known otherwise.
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
					return nil, failedInput(err, box, in.Artifact)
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
		return content, failedInput(err, in.box, in.Artifact)
	}
	defer func() { _ = content.Close() }()
	data, err := all.Of(in.Artifact).Extract(content.SectionReader, member)
	if err != nil {
		err = fmt.Errorf("cannot take %s out of the %s: %w", member, in.Title, err)
	}
	return fetch.InMemory(data), err
}
