// Package verify finds where a build graph or an image differs from the pins.
//
// An image is read as files, and nothing in it is run or believed: the
// reference is the pinned artefacts and the graph, never a label, dpkg's
// md5sums or a wheel's installed RECORD. What only a build step can produce,
// such as bytecode, has no such reference. It is accepted from the layers that
// the graph makes, and from no layer above them. docs/verify.md has the details.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

// Kind is a kind of pin, or of something that no pin accounts for.
type Kind string

// The kinds, in the order of a report.
const (
	KindImage    Kind = "image"
	KindApt      Kind = "apt"
	KindPython   Kind = "python"
	KindOpencode Kind = "opencode"
	KindHarness  Kind = "harness"
	// KindBox is boxbuild's own files and steps.
	KindBox Kind = "box"
	// KindFile is a file that belongs to no pin.
	KindFile Kind = "file"
)

var kindOrder = []Kind{KindImage, KindApt, KindPython, KindOpencode, KindHarness, KindBox, KindFile}

// Difference is one way in which something is not what the pins say. Its text
// may come from an image, and must be cleaned before it reaches a terminal.
type Difference struct {
	Kind Kind   `json:"kind"`
	Pin  string `json:"pin"`
	// Path is set if the difference is in one file.
	Path   string `json:"path,omitempty"`
	Wanted string `json:"wanted"`
	Found  string `json:"found"`
}

// nothing is Wanted for an extra, and Found for what is missing.
const nothing = "nothing"

// An owner is the pin that a difference is laid at the door of.
type owner struct {
	kind Kind
	pin  string
}

func (o owner) differs(path, wanted, found string) Difference {
	return Difference{Kind: o.kind, Pin: o.pin, Path: path, Wanted: wanted, Found: found}
}

func sortDifferences(all []Difference) {
	slices.SortStableFunc(all, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(slices.Index(kindOrder, a.Kind), slices.Index(kindOrder, b.Kind)),
			cmp.Compare(a.Pin, b.Pin), cmp.Compare(a.Path, b.Path))
	})
}

// Verifier reads images and pinned artefacts.
type Verifier struct {
	// Fetcher gets the artefacts, and lends its HTTP client for registries.
	Fetcher *fetch.Fetcher
	// CacheDir is boxbuild's cache folder. When it is empty, every layer and
	// artefact is read anew.
	CacheDir string
}

// A reference is what an image of one box must hold.
type reference struct {
	box    pins.Box
	recipe *recipe
	// base has the diffIDs of the base image's layers.
	base      []string
	artefacts []artefact
}

// reference lists the files of a box's artefacts, and fetches those that it has
// not listed before.
func (v *Verifier) reference(ctx context.Context, box pins.Box, harnessArchive []byte) (*reference, error) {
	recipe, err := readRecipe(ctx, box)
	if err != nil {
		return nil, err
	}
	ref := &reference{box: box, recipe: recipe}
	if box.Base != "" {
		if ref.base, err = v.baseLayers(ctx, box); err != nil {
			return nil, fmt.Errorf("cannot read the base image to compare with: %w", err)
		}
	}
	if ref.artefacts, err = v.artefacts(ctx, box); err != nil {
		return nil, err
	}
	if box.Harness.Kind != pins.HarnessNone && box.Harness.Commit == "" {
		harness, err := listHarness(harnessArchive)
		if err != nil {
			return nil, fmt.Errorf("the %s harness: %w", box.Harness.Kind, err)
		}
		ref.artefacts = append(ref.artefacts, artefact{harnessOwner, harness})
	}
	ref.artefacts = append(ref.artefacts, recipe.artefacts()...)
	return ref, nil
}

// Result is the outcome for one image.
type Result struct {
	Differences []Difference
	// Compared counts the files and links that equal their pinned artefact, and
	// Uncompared those that build steps generated.
	Compared, Uncompared int
}

// Check compares an image with a box. harnessArchive is the canonical archive
// of a harness that has no commit; one that has is checked against the id alone.
func (v *Verifier) Check(ctx context.Context, image *Image, box pins.Box, harnessArchive []byte) (*Result, error) {
	var (
		ref    *reference
		layers []*listing
	)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		ref, err = v.reference(groupCtx, box, harnessArchive)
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
	v.cache().tidy()
	return ref.compare(image, layers)
}
