package build

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"boxbuild/internal/fetch"
	"boxbuild/internal/solve"
	"boxbuild/llb"
	"boxbuild/pins"
)

// supplier serves the files of some plans' graphs.
type supplier struct {
	fetcher *fetch.Fetcher
	// plans tells whose file a name is, for a fallback.
	plans     map[string]*Plan
	harnesses map[pins.Harness][]byte
	// busyboxes has, by file name, a function that unpacks the program once.
	busyboxes sync.Map
}

// newSupplier fetches the harnesses at once: they are small, and the likeliest
// input to be out of reach.
func newSupplier(ctx context.Context, fetcher *fetch.Fetcher, plans []*Plan) (*supplier, error) {
	s := &supplier{fetcher: fetcher, plans: map[string]*Plan{}, harnesses: map[pins.Harness][]byte{}}
	for _, plan := range plans {
		for _, input := range plan.Recipe.Inputs {
			for _, file := range input.Files {
				s.plans[file.Name] = plan
			}
		}
		if plan.Box.Harness.Kind == pins.HarnessNone {
			continue
		}
		archive, err := plan.harness.Archive(ctx, fetcher)
		if err != nil {
			return nil, orUnavailable(err, plan, harnessDrift)
		}
		s.harnesses[plan.Box.Harness] = archive
	}
	return s, nil
}

func (s *supplier) supply(ctx context.Context, file llb.File) (solve.Content, error) {
	switch pin := file.Pin.(type) {
	case pins.Deb:
		return s.download(ctx, file, fetch.DebInput(pin)), nil
	case pins.Wheel:
		return s.download(ctx, file, fetch.WheelInput(pin)), nil
	case pins.Opencode:
		return s.download(ctx, file, fetch.OpencodeInput(pin)), nil
	case pins.Harness:
		return inMemory(s.harnesses[pin]), nil
	case llb.Busybox:
		return s.busybox(ctx, file, pin.Deb)
	default:
		return solve.Content{}, fmt.Errorf("no way to fetch %s, a %T", file.Name, pin)
	}
}

func (s *supplier) download(ctx context.Context, file llb.File, input fetch.Input) solve.Content {
	return solve.Content{Size: input.Size, Open: func() (io.ReadCloser, error) {
		path, err := s.fetcher.Get(ctx, input)
		if err != nil {
			return nil, orUnavailable(err, s.plans[file.Name], aptDrift)
		}
		return os.Open(path)
	}}
}

func inMemory(data []byte) solve.Content {
	return solve.Content{Size: int64(len(data)), Open: func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	}}
}
