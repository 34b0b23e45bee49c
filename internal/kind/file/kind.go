// Package file is the kind of pin for single files: from the project, from an
// address, or out of an archive at an address.
package file

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// Kind is a file.
var Kind = kind.Kind{
	Name: pins.KindFile, Validate: validate, Requests: requests, Check: check, CheckProject: checkProject, FromProject: projectHashes,
	Resolve: resolve, Input: input, Extract: extract, List: list, Choose: choose,
	Identify: kind.NoData("no database knows a file by its hash"),
}

func destinations(d pins.Declaration) []string { return slices.Sorted(maps.Keys(d.Files)) }

func blame(dest string, err error) error {
	return &kind.PinError{Kind: pins.KindFile, Pin: dest, Err: fmt.Errorf("cannot add %.200q: %w", dest, err)}
}

func requests(d pins.Declaration) (all []kind.Request) {
	for dest, source := range d.Files {
		asked := source.Path + source.URL
		if source.Member != "" {
			asked = source.Member + " out of " + asked
		}
		if source.Mode != "" {
			asked += " with mode " + source.Mode
		}
		all = append(all, kind.Request{Pin: dest, Asked: asked})
	}
	return all
}

// matchesSource reports whether a locked file comes from a declared one.
func matchesSource(f pins.File, dest string, source pins.FileSource, p pins.Platform) bool {
	if source.Mode != "" && f.Mode != declaredMode(source) {
		return false
	}
	dest = path.Clean(dest)
	if source.URL != "" {
		return f.Dest == dest && f.URL == expand(source.URL, p) && f.Member == expand(source.Member, p)
	}
	below, ok := strings.CutPrefix(f.Dest+"/", strings.TrimSuffix(dest, "/")+"/")
	return ok && f.URL == "" && f.Path == path.Join(source.Path, below)
}

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	matched := map[string]bool{}
	for _, f := range box.Files {
		declared := false
		for dest, source := range d.Files {
			if matchesSource(f, dest, source, box.Platform) {
				declared, matched[dest] = true, true
			}
		}
		switch err := checkFile(f.Dest); {
		case !declared:
			problems.Add(f.Dest, "", cmp.Or(f.URL, f.Path, "a file"))
		case err != nil:
			problems.Add(f.Dest, "a valid path", err.Error())
		case !validMode().MatchString(f.Mode) || digest.SHA256.Validate(f.SHA256) != nil || digest.SHA256.Validate(f.Content()) != nil:
			problems.Add(f.Dest, "a mode and a SHA-256", fmt.Sprintf("%q and %q", f.Mode, f.Content()))
		}
	}
	for _, dest := range destinations(d) {
		if !matched[dest] {
			problems.Add(dest, d.Files[dest].Path+d.Files[dest].URL, "")
		}
	}
	return problems
}

func input(a pins.Artifact) fetch.Input {
	if a.Origin == "" {
		return projectInput("", a)
	}
	return fetch.Input{Artifact: a, Locate: func(context.Context, *fetch.Fetcher) ([]fetch.Location, error) {
		return []fetch.Location{{URL: a.Origin}}, nil
	}}
}

func list(a pins.Artifact, f *io.SectionReader) ([]listing.Entry, error) {
	data, err := content(f, a.Member)
	if err != nil {
		return nil, err
	}
	mode, err := strconv.ParseInt(a.Mode, 8, 64)
	return []listing.Entry{{Path: a.Dest, Type: tar.TypeReg, Mode: mode, SHA256: digest.FromBytes(data).Encoded(), Replaces: true}}, err
}
