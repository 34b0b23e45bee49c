// Package service is the kind of pin for the images of services. Nothing of them
// is in the box's image. Package serviceimage fetches them.
package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/registry"
	"boxbuild/pins"
)

// Kind is a service's image.
var Kind = kind.Kind{
	Name: pins.KindService, Validate: validate, Requests: requests, Check: check, CheckBoxes: checkBoxes, Resolve: resolve,
	Input:    func(a pins.Artifact) fetch.Input { return fetch.Input{Artifact: a} },
	Identify: kind.NoData("the lock does not say what an image holds"),
}

func names(d pins.Declaration) []string { return slices.Sorted(maps.Keys(d.ServiceImages)) }

func validate(d pins.Declaration) (errs kind.Errors) {
	for _, service := range names(d) {
		_, err := name.ParseReference(d.ServiceImages[service])
		errs.Need(err == nil, "the service %q has an invalid image name: %w", service, err)
	}
	return errs
}

func requests(d pins.Declaration) (all []kind.Request) {
	for service, ref := range d.ServiceImages {
		all = append(all, kind.Request{Pin: service, Asked: ref})
	}
	return all
}

// locked finds the pin for a declared image. A digest in the declaration must be the pin's.
func locked(box pins.Box, service, ref string) (pins.ServiceImage, bool) {
	_, declared, _ := strings.Cut(ref, "@sha256:")
	for _, s := range box.ServiceImages {
		if s.Name == service && s.Ref == ref && digest.Digest(s.Digest).Validate() == nil && strings.HasPrefix(s.Digest, "sha256:"+declared) {
			return s, true
		}
	}
	return pins.ServiceImage{}, false
}

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	for _, service := range names(d) {
		if _, found := locked(box, service, d.ServiceImages[service]); !found {
			problems.Add(service, "a digest of "+d.ServiceImages[service], "")
		}
	}
	for _, s := range box.ServiceImages {
		if d.ServiceImages[s.Name] == "" {
			problems.Add(s.Name, "", s.Ref)
		}
	}
	return problems
}

// checkBoxes wants one digest for all platforms, because a run takes the first box's.
func checkBoxes(boxes []pins.Box) (problems kind.Problems) {
	for _, box := range boxes {
		for _, s := range box.ServiceImages {
			if first, found := locked(boxes[0], s.Name, s.Ref); found && first != s {
				problems.Add(s.Name, first.Digest, s.Digest+" on "+box.Target())
			}
		}
	}
	return problems
}

// resolve gives every platform one digest. Where that is an index's, the engine chooses from it.
func resolve(ctx context.Context, j *kind.Job) error {
	old, _ := j.Old.Origin(j.Next.Boxes[0])
	var images []pins.ServiceImage
	for _, service := range names(j.Next.Declaration) {
		ref := j.Next.Declaration.ServiceImages[service]
		image, found := locked(old, service, ref)
		if !found || j.Move || !j.Trusts(service) {
			now, err := registry.Digest(ctx, ref, j.Fetcher.Web().HTTP().Transport)
			if err != nil {
				return &kind.PinError{Kind: pins.KindService, Pin: service, Err: fmt.Errorf("cannot lock the image %s: %w; check its name and tag, and run `docker login` if it is private", ref, err)}
			}
			image = pins.ServiceImage{Name: service, Ref: ref, Digest: now.String()}
		}
		images = append(images, image)
	}
	for i := range j.Next.Boxes {
		j.Next.Boxes[i].ServiceImages = images
	}
	return nil
}
