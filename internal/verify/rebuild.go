package verify

import (
	"archive/tar"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch"
	"boxbuild/internal/text"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// Rebuilt compares an image with a second build of its box, generated files
// included. Wanted is what the second build made.
func (v *Verifier) Rebuilt(ctx context.Context, image, again *Image, box pins.Box, inputs []fetch.Input) ([]Difference, error) {
	if slices.Equal(image.DiffIDs, again.DiffIDs) {
		return nil, nil
	}
	ref, err := v.reference(ctx, box, inputs)
	if err != nil {
		return nil, err
	}
	var layers [2][]*layer
	for i, one := range []*Image{image, again} {
		if layers[i], err = one.read(ctx); err != nil {
			return nil, fmt.Errorf("cannot read the image %s: %w", one.Name, err)
		}
	}
	return ref.compareBuilds(layers[0], layers[1])
}

func (ref *reference) compareBuilds(first, second []*layer) (differences []Difference, err error) {
	found, err := stack(first, len(first))
	if err != nil {
		return nil, err
	}
	wanted, err := stack(second, len(ref.base), len(second))
	if err != nil {
		return nil, err
	}
	c := &comparison{reference: ref, base: wanted[0], built: wanted[1], image: found[0], generated: map[string]owner{}}
	c.collectClaims()
	byName, lastLayer := map[string]owner{}, map[string]int{}
	for _, a := range ref.artifacts {
		byName[a.pin] = a.owner
		for _, e := range a.Entries {
			if e.Generated {
				c.generated[e.Path] = a.owner
			}
		}
	}
	for _, layers := range [][]*layer{first, second} {
		for i, l := range layers {
			for _, e := range l.Entries {
				lastLayer[e.Path] = i
			}
		}
	}

	for _, p := range union(c.built, c.image) {
		if wanted, found := listing.Contrast(c.built[p], c.image[p]); wanted != found {
			who, known := c.likelyOwner(p, byName)
			if !known {
				who = ref.layerOwner(lastLayer[p])
			}
			differences = append(differences, who.differs(p, wanted, found))
		}
	}
	if len(differences) == 0 {
		// Times, the order of files, or files that a later layer covers.
		for i := range max(len(first), len(second)) {
			if wanted, found := diffID(second, i), diffID(first, i); wanted != found {
				differences = append(differences, ref.layerOwner(i).differs("", wanted, found))
			}
		}
	}
	sortDifferences(differences)
	return differences, nil
}

// likelyOwner also guesses at a file that a package's script wrote: from the
// innermost part of its path that has a pin's name, or is one pin's folder.
func (c *comparison) likelyOwner(p string, byName map[string]owner) (owner, bool) {
	if who := c.ownerOf(p); who != unpinned {
		return who, true
	}
	for ; len(p) > 1; p = path.Dir(p) {
		name := path.Base(p)
		for _, name := range []string{name, strings.TrimSuffix(name, path.Ext(name))} {
			if who, ok := byName[name]; ok {
				return who, true
			}
		}
		// base-files is the only owner of many folders that all packages write to.
		if claims := c.wanted[p]; len(claims) == 1 && claims[0].Type == tar.TypeDir && claims[0].pin != "base-files" {
			return claims[0].owner, true
		}
	}
	return owner{}, false
}

// layerOwner names a layer by its line in the graph's history.
func (ref *reference) layerOwner(i int) owner {
	if own := i - len(ref.base); own >= 0 && own < len(ref.history) {
		// A layer of conda's can name hundreds of packages.
		parts := strings.Split(strings.TrimPrefix(ref.history[own].CreatedBy, contract.LayerPrefix), ", ")
		return owner{KindImage, "layer " + text.Some(parts)}
	}
	return owner{KindImage, fmt.Sprintf("layer %d", i+1)}
}

func diffID(layers []*layer, i int) string {
	if i >= len(layers) {
		return nothing
	}
	return layers[i].DiffID
}
