package pins

import (
	"cmp"
	"slices"
)

// Built is an image that was built from a box's pins. Each release of boxbuild
// may build a different one, with its own tag, so a box can have several.
type Built struct {
	// Tag is what follows the colon in the image's name.
	Tag string
	// Config is the digest of its configuration, which covers every layer.
	Config string
}

// ConfigOf returns the config digest that is recorded for a tag, or "".
func (b Box) ConfigOf(tag string) string {
	for _, built := range b.Built {
		if built.Tag == tag {
			return built.Config
		}
	}
	return ""
}

// WithBuilt returns a copy of the lock that records an image of the box with a
// [Box.Target]. The first record of a tag stays.
func (l Lock) WithBuilt(target string, image Built) Lock {
	l.Boxes = slices.Clone(l.Boxes)
	for i, box := range l.Boxes {
		if box.Target() == target && box.ConfigOf(image.Tag) == "" {
			l.Boxes[i].Built = append(slices.Clone(box.Built), image)
			slices.SortFunc(l.Boxes[i].Built, func(a, b Built) int { return cmp.Compare(a.Tag, b.Tag) })
		}
	}
	return l
}
