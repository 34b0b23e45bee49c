package verify

import (
	"context"
	"fmt"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// scripted returns the differing files that were last changed by the layer of the added apt
// packages. A removed file has a nil entry.
func (ref *reference) scripted(layers []*layer, differences []Difference) (snapshot, error) {
	own := slices.IndexFunc(ref.history, func(h ocispec.History) bool { return h.CreatedBy == contract.LayerPrefix+contract.AddedAptLayer })
	if own < 0 || len(differences) == 0 {
		return nil, nil
	}
	stacked, err := stack(layers, len(ref.base)+own, len(ref.base)+own+1, len(layers))
	if err != nil {
		return nil, err
	}
	before, after, image := stacked[0], stacked[1], stacked[2]
	found := snapshot{}
	for _, d := range differences {
		// A file that a script removes from its own package is in no layer.
		added := d.Kind == pins.KindApt && slices.ContainsFunc(ref.box.Debs, func(deb pins.Deb) bool {
			return deb.Stage == pins.StageAdded && string(deb.Name) == d.Pin
		})
		if p := d.Path; p != "" && (added || !same(before[p], after[p])) && same(after[p], image[p]) {
			found[p] = image[p]
		}
	}
	return found, nil
}

func same(a, b *listing.Entry) bool {
	wanted, found := listing.Contrast(a, b)
	return wanted == found
}

// NeedsBuild reports whether some differences may be the work of an added apt package's install
// script. A script may do anything, so only a build of the pins can tell.
func (r *Result) NeedsBuild() bool { return len(r.scripted) > 0 }

// AcceptScripted drops each such difference whose file is the same in a build of the pins.
func (r *Result) AcceptScripted(ctx context.Context, built *Image) error {
	layers, err := built.read(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the image %s: %w", built.Name, err)
	}
	wanted, err := stack(layers, len(layers))
	if err != nil {
		return err
	}
	r.Differences = slices.DeleteFunc(r.Differences, func(d Difference) bool {
		found, scripted := r.scripted[d.Path]
		return scripted && same(wanted[0][d.Path], found)
	})
	return nil
}
