// Package verify finds where a build graph or an image differs from the pins.
//
// An image is read as files, and nothing in it is run or trusted: the
// reference is the pinned artifacts and the graph, never a label, dpkg's
// md5sums or a wheel's installed RECORD. What only a build step can produce,
// such as bytecode, has no such reference. It is accepted from the layers that
// the graph makes, and from no layer above them. docs/security.md has the details.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// What a difference can be in, besides a kind of pin.
const (
	KindImage pins.Kind = "image"
	// KindBox is boxbuild's own files and steps.
	KindBox pins.Kind = "box"
	// KindFile is a file that belongs to no pin.
	KindFile pins.Kind = "file"
)

var kindOrder = slices.Concat([]pins.Kind{KindImage}, all.Names(), []pins.Kind{KindBox, KindFile})

// Difference is one mismatch with the pins. Its text
// may come from an image, and must be cleaned before it reaches a terminal.
type Difference struct {
	Kind pins.Kind `json:"kind"`
	Pin  string    `json:"pin"`
	// Path is set if the difference is in one file.
	Path   string `json:"path,omitempty"`
	Wanted string `json:"wanted"`
	Found  string `json:"found"`
}

// nothing is Wanted for an extra, and Found for what is missing.
const nothing = "nothing"

// An owner is the pin that a difference is attributed to.
type owner struct {
	kind pins.Kind
	pin  string
}

func (o owner) differs(path, wanted, found string) Difference {
	return Difference{Kind: o.kind, Pin: o.pin, Path: path, Wanted: wanted, Found: found}
}

func sortDifferences(list []Difference) {
	slices.SortStableFunc(list, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(slices.Index(kindOrder, a.Kind), slices.Index(kindOrder, b.Kind)),
			cmp.Compare(a.Pin, b.Pin), cmp.Compare(a.Path, b.Path))
	})
}

// Verifier reads images and pinned artifacts.
type Verifier struct {
	// Fetcher gets the artifacts, and its HTTP client is used for registries.
	Fetcher *fetch.Fetcher
	// Records keeps the file lists of layers and artifacts.
	Records records.Store
}

// Result is the outcome for one image.
type Result struct {
	Differences []Difference
	// Compared counts the files and links that equal their pinned artifact, and
	// Uncompared those that build steps generated.
	Compared, Uncompared int
	// scripted has the image's files that differ from their pins as an added package's script may have left them.
	scripted snapshot
}

// Check compares an image with a box. inputs says how to get its artifacts.
func (v *Verifier) Check(ctx context.Context, image *Image, box pins.Box, inputs []fetch.Input) (*Result, error) {
	var (
		ref    *reference
		layers []*layer
	)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		ref, err = v.reference(groupCtx, box, inputs)
		return err
	})
	group.Go(func() (err error) {
		if layers, err = image.read(groupCtx); err != nil {
			return fmt.Errorf("cannot read the image %s: %w", image.Name, err)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	result, err := ref.compare(image, layers)
	if err != nil {
		return nil, err
	}
	result.scripted, err = ref.scripted(layers, result.Differences)
	return result, err
}
