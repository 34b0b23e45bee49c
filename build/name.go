package build

import (
	"context"

	"boxbuild/internal/fetch/records"
	"boxbuild/internal/program"
	"boxbuild/pins"
)

// A Name has the fields of a [Box], without what it takes to build it.
type Name struct {
	Pins  pins.Box
	Drift []string
	Ref   string
}

// Name is [Client.Select] for a caller that only looks for the image. It is quicker, since the tag
// of the same pins is remembered for as long as this program is the same file.
func (c *Client) Name(ctx context.Context, l pins.Lock, choice Choice) (Name, error) {
	s, _, err := c.choose(ctx, l, choice)
	if err != nil {
		return Name{}, err
	}
	var store records.Store
	code, known := program.Identity()
	if known {
		store = records.Default()
	}
	ref, err := records.Once(store, "tag", []any{code, s.Box, s.Drift}, func() (string, error) {
		box, err := plan(ctx, s, false)
		if err != nil {
			return "", err
		}
		return box.Ref, nil
	})
	if err != nil {
		return Name{}, err
	}
	return Name{s.Box, s.Drift, ref}, checkRegistry(choice.Registry)
}
