package apt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// A source is the source package that a .deb was built from. Its version may be another
// than the .deb's, as after a rebuild, and no lock records it.
type source struct{ Name, Version string }

// builtFrom reads a field such as "util-linux (2.41-5)", of which either part may be left out.
func (p *pkg) builtFrom() source {
	name, version, _ := strings.Cut(p.source, "(")
	return source{cmp.Or(strings.TrimSpace(name), p.name), cmp.Or(strings.Trim(version, " )"), p.version)}
}

// sourcesOf returns the sources of .debs, by SHA-256. It reads those that the cache has, and
// asks the index about the others, which is a tenth of their size. One that the index has dropped is downloaded.
func sourcesOf(ctx context.Context, env kind.Env, box pins.Box, debs []pins.Artifact) (map[string]source, error) {
	var hashes []string
	for _, deb := range debs {
		hashes = append(hashes, deb.SHA256)
	}
	return records.Once(records.Default(), "sources", hashes, func() (map[string]source, error) {
		sources := map[string]source{}
		var index *Index
		var indexErr error
		for _, deb := range debs {
			if !env.Fetcher.Offline() && !env.Fetcher.Has(deb) {
				if index == nil && indexErr == nil {
					env.Logf("reading the signed apt index for %s", box.Target())
					index, indexErr = loadFor(ctx, env, box)
				}
				if p := index.find(deb); p != nil {
					sources[deb.SHA256] = p.builtFrom()
					continue
				}
			}
			described, err := readControl(ctx, env.Fetcher, deb)
			if err != nil {
				return nil, fmt.Errorf("cannot tell the source package of %s: %w", deb.Name, errors.Join(indexErr, err))
			}
			sources[deb.SHA256] = described.builtFrom()
		}
		return sources, nil
	})
}

// find returns nil for a file that the index, or a nil one, does not list.
func (ix *Index) find(deb pins.Artifact) *pkg {
	if ix != nil {
		for _, p := range ix.versions[deb.Name] {
			if p.sha256 == deb.SHA256 {
				return p
			}
		}
	}
	return nil
}

func readControl(ctx context.Context, fetcher *fetch.Fetcher, deb pins.Artifact) (*pkg, error) {
	in := input(deb)
	in.Substitute = nil
	content, err := fetcher.Open(ctx, in)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	control, err := Extract(content, ControlPart, "control")
	if err != nil {
		return nil, err
	}
	described, err := parsePackages(bytes.NewReader(control), nil)
	if err != nil || len(described) != 1 {
		return nil, cmp.Or(err, errors.New("its control file does not describe one package"))
	}
	return described[0], nil
}
