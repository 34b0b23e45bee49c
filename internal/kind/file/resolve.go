package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/secret"
	"boxbuild/pins"
)

func expand(pattern string, p pins.Platform) string {
	machine := map[pins.Platform]string{pins.AMD64: "x86_64", pins.ARM64: "aarch64"}[p]
	return strings.NewReplacer("{arch}", p.Arch(), "{machine}", machine).Replace(pattern)
}

func resolve(ctx context.Context, j *kind.Job) error {
	d := j.Next.Declaration
	secrets := secret.NewFilter(j.Dir)
	own, err := readProject(j.Dir, d, secrets)
	if err != nil {
		return err
	}
	j.Warnings = append(j.Warnings, secrets.Notes()...)
	r := &resolver{Job: j, downloads: map[string]pins.File{}}
	for _, box := range j.Old.Boxes {
		for _, f := range box.Files {
			if f.URL != "" && !j.Move && j.Trusts(f.Dest) {
				r.downloads[f.URL] = f
			}
		}
	}
	for i := range j.Next.Boxes {
		box := &j.Next.Boxes[i]
		box.Files = slices.Clone(own)
		for _, dest := range destinations(d) {
			if d.Files[dest].URL == "" {
				continue
			}
			switch f, err := r.lock(ctx, dest, *box); {
			case errors.Is(err, web.ErrNotFound) || errors.Is(err, errNoMember):
				j.AddGap(box, pins.KindFile, dest, err)
			case err != nil:
				return blame(dest, err)
			default:
				box.Files = append(box.Files, f)
			}
		}
		slices.SortFunc(box.Files, func(a, b pins.File) int { return cmp.Compare(a.Dest, b.Dest) })
		if err := checkPathConflicts(box.Files); err != nil {
			return err
		}
	}
	return nil
}

type resolver struct {
	*kind.Job
	// downloads has, by URL, a file whose Size and SHA256 hold for that address.
	downloads map[string]pins.File
}

func (r *resolver) lock(ctx context.Context, dest string, box pins.Box) (pins.File, error) {
	source := r.Next.Declaration.Files[dest]
	old, _ := r.Old.Origin(box)
	if !r.Move && r.Trusts(dest) && r.Old.Declaration.Files[dest] == source {
		if i := slices.IndexFunc(old.Files, func(f pins.File) bool { return matchesSource(f, dest, source, box.Platform) }); i >= 0 {
			return old.Files[i], nil
		}
	}
	f := pins.File{Dest: path.Clean(dest), URL: expand(source.URL, box.Platform), Member: expand(source.Member, box.Platform)}
	if strings.HasSuffix(dest, "/") {
		return f, errors.New("an address gives one file, so the path in the image must end with its name")
	}
	if _, known := r.downloads[f.URL]; !known {
		r.Logf("downloading %s to learn its hash", f.URL)
		stored, err := r.Fetcher.Store(ctx, f.URL)
		if err != nil {
			return f, err
		}
		r.downloads[f.URL] = pins.File{Size: stored.Size, SHA256: stored.SHA256}
	}
	f.Size, f.SHA256 = r.downloads[f.URL].Size, r.downloads[f.URL].SHA256
	download, err := r.Fetcher.Open(ctx, input(pins.Box{Files: []pins.File{f}}.Artifacts()[0]))
	if err != nil {
		return f, err
	}
	defer func() { _ = download.Close() }()
	data, err := content(download.SectionReader, f.Member)
	if err != nil {
		return f, fmt.Errorf("%s: %w", f.URL, err)
	}
	if f.Member != "" {
		f.MemberSHA256 = digest.FromBytes(data).Encoded()
	}
	err = checkAndSetMode(&f, source, data)
	return f, err
}

// checkPathConflicts refuses two files at one path, and a file where another needs a folder.
func checkPathConflicts(locked []pins.File) error {
	taken := map[string]int{}
	for i, f := range locked {
		taken[resolved(f.Dest)] = i
	}
	for i, f := range locked {
		for p := resolved(f.Dest); p != "/"; p = path.Dir(p) {
			if other, ok := taken[p]; ok && other != i {
				return blame(f.Dest, fmt.Errorf("%s and %s both need %s; remove one", f.Path+f.URL, locked[other].Path+locked[other].URL, p))
			}
		}
	}
	return nil
}
