package history

import (
	"cmp"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/imagename"
	"boxbuild/pins"
)

// A Search looks for packages in the boxes of entries. It reads each image's contents once.
type Search struct {
	store   Store
	queries []query
	// images has only the packages that match.
	images map[string]Contents
	// matched spares a long list of queries the packages that images share.
	matched map[Package]bool
}

// Search begins a search for any of these packages, each as [KIND:]NAME[@VERSION].
func (s Store) Search(packages []string) (*Search, error) {
	search := &Search{store: s, images: map[string]Contents{}, matched: map[Package]bool{}}
	for _, asked := range packages {
		q, err := parseQuery(asked)
		if err != nil {
			return nil, err
		}
		search.queries = append(search.queries, q)
	}
	return search, nil
}

// In returns the matching packages of an entry's box, and why it may have held more, if it may.
func (s *Search) In(e *Entry) (found []Package, unknown string) {
	if e.Kind == KindUndo {
		return nil, ""
	}
	if s.asksBeyond(pins.KindService) {
		image := s.image(e.ImageDigest)
		found, unknown = slices.Clone(image.Packages), image.Unknown
	}
	for _, service := range e.Services {
		if p := service.asPackage(); s.matches(p) {
			found = append(found, p)
		} else if slices.ContainsFunc(s.queries, func(q query) bool { return q.mayMatch(p) }) {
			unknown = cmp.Or(unknown, "the tag of a service's image does not give its exact version")
		} else if s.asksBeyond(pins.KindService, KindAgent) {
			unknown = cmp.Or(unknown, "a service has an image of its own, which is known only by name")
		}
	}
	return found, unknown
}

// asksBeyond reports whether a package of any other kind could match.
func (s *Search) asksBeyond(kinds ...pins.Kind) bool {
	return slices.ContainsFunc(s.queries, func(q query) bool { return !slices.Contains(kinds, q.kind) })
}

func (s *Search) matches(p Package) bool {
	matched, known := s.matched[p]
	if !known {
		matched = slices.ContainsFunc(s.queries, func(q query) bool { return q.matches(p) })
		s.matched[p] = matched
	}
	return matched
}

func (s *Search) image(digest string) Contents {
	c, read := s.images[digest]
	if read {
		return c
	}
	c, err := s.store.contents(digest)
	if files.Absent(err) {
		c = Contents{Unknown: "the image's packages were not recorded"}
	} else if err != nil {
		c = Contents{Unknown: err.Error()}
	}
	c.Packages = slices.Clone(slices.DeleteFunc(c.Packages, func(p Package) bool { return !s.matches(p) }))
	s.images[digest] = c
	return c
}

// asPackage has TAG, TAG@DIGEST or DIGEST as its version.
func (s Service) asPackage() Package {
	image := imagename.Split(s.Image)
	version := cmp.Or(strings.Trim(image.Tag+"@"+image.Digest, "@"), "latest")
	return Package{Kind: string(pins.KindService), Name: image.Repository, Version: version, Source: s.Name}
}
