package apt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// among returns the optional components that are in a list.
func (d distribution) among(components []string) []string {
	return slices.DeleteFunc(slices.Clone(d.optional), func(c string) bool { return !slices.Contains(components, c) })
}

func validateComponents(d pins.Declaration) (errs kind.Errors) {
	var usual, optional []string
	for _, box := range d.Boxes {
		usual = append(usual, distributions[box.Release].components...)
		optional = append(optional, distributions[box.Release].optional...)
	}
	slices.Sort(optional)
	for _, c := range d.AptComponents {
		errs.Need(slices.Contains(optional, c) || slices.Contains(usual, c),
			"there is no apt component %.80q: choose from %s", c, strings.Join(slices.Compact(slices.Clone(optional)), ", "))
	}
	return errs
}

// disabledComponent returns the component of a .deb, if the box has not asked for it.
func disabledComponent(box pins.Box, deb pins.Deb) string {
	// Debian's security archive has pool/updates/COMPONENT.
	component, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(deb.Path, "pool/"), "updates/"), "/")
	if slices.Contains(distributions[box.Release].optional, component) && !slices.Contains(box.AptComponents, component) {
		return component
	}
	return ""
}

// explain replaces the error for a package that is in a disabled component.
func (a *resolution) explain(ctx context.Context, e kind.Env, err error) error {
	failure, ok := errors.AsType[*kind.PinError](err)
	if !ok {
		return err
	}
	wider := a.box
	wider.AptComponents = distributions[wider.Release].optional
	// A mirror need not carry them, and then the original error is returned.
	index, loadErr := loadFor(ctx, e, wider)
	if loadErr != nil {
		return err
	}
	debs, resolveErr := index.Resolve(Request{Added: []pins.AptPackage{pins.AptPackage(failure.Pin)}, Installed: a.installed})
	var facts []string
	components := slices.Clone(a.box.AptComponents)
	for _, deb := range debs {
		switch component := disabledComponent(a.box, deb); {
		case component == "":
		case string(deb.Name) == failure.Pin:
			facts, components = slices.Insert(facts, 0, "is in "+component), append(components, component)
		default:
			facts, components = append(facts, fmt.Sprintf("needs %s from %s", deb.Name, component)), append(components, component)
		}
	}
	if resolveErr != nil || len(facts) == 0 {
		return err
	}
	slices.Sort(components)
	return blame(failure.Pin, fmt.Errorf(`apt package %q %s, which is not enabled: put apt-components = ["%s"] under [packages] in boxbuild.toml (in Go, Declaration.AptComponents)`,
		failure.Pin, strings.Join(facts[:min(len(facts), 3)], " and "), strings.Join(slices.Compact(components), `", "`)))
}
