package verify

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/apt"
	"boxbuild/internal/fetch"
	"boxbuild/internal/lockcheck"
	"boxbuild/pins"
)

const (
	devtoolsDir  = "/opt/devtools"
	opencodePath = "/usr/local/bin/opencode"
)

var opencodeOwner = owner{KindOpencode, lockcheck.OpencodePin}

// An artefact is the files of one pin, at their places in the image.
type artefact struct {
	owner
	*listing
}

func wheelsOf(box pins.Box) []pins.Wheel { return append([]pins.Wheel{box.Pip}, box.Devtools...) }

func sitePackages(box pins.Box) string {
	return devtoolsDir + "/lib/python" + box.Python + "/site-packages"
}

// artefacts lists everything that a box downloads and installs.
func (v *Verifier) artefacts(ctx context.Context, box pins.Box) ([]artefact, error) {
	type job struct {
		owner
		// kind names all that the listing depends on, besides the file.
		kind  string
		input fetch.Input
		list  func(*os.File) (*listing, error)
	}
	jobs := []job{{opencodeOwner, "opencode", fetch.OpencodeInput(box.Opencode), listOpencode}}
	for _, deb := range box.Debs {
		jobs = append(jobs, job{owner{KindApt, string(deb.Name)}, "deb", fetch.DebInput(deb), listDeb})
	}
	for _, wheel := range wheelsOf(box) {
		jobs = append(jobs, job{owner{KindPython, wheel.Name}, "wheel-" + box.Python, fetch.WheelInput(wheel),
			func(f *os.File) (*listing, error) { return listWheel(f, wheel.Size, box) }})
	}

	all := make([]artefact, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	// The fetcher bounds the downloads, which go on while others are unpacked.
	unpacking := make(chan struct{}, workers)
	for i, job := range jobs {
		if all[i] = (artefact{job.owner, v.cache().listing(job.kind, job.input.SHA256)}); all[i].listing != nil {
			continue
		}
		group.Go(func() error {
			file, err := v.Fetcher.Get(ctx, job.input)
			if err != nil {
				return err
			}
			unpacking <- struct{}{}
			defer func() { <-unpacking }()
			if err := ctx.Err(); err != nil {
				return err
			}
			f, err := os.Open(file)
			if err != nil {
				return err
			}
			defer func() { _ = f.Close() }()
			if all[i].listing, err = job.list(f); err != nil {
				return fmt.Errorf("cannot read %s: %w", job.input.Name, err)
			}
			v.cache().store(job.kind, job.input.SHA256, all[i].listing)
			return nil
		})
	}
	return all, group.Wait()
}

var setsAccess = regexp.MustCompile(`\b(chmod|chown|chgrp|setcap|dpkg-statoverride)\b`)

func listDeb(f *os.File) (*listing, error) {
	var postinst []byte
	err := apt.ReadDeb(f, apt.ControlPart, func(r *tar.Reader) error {
		for {
			h, err := r.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if path.Clean(h.Name) == "postinst" {
				postinst, err = readDocument(r)
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var words []string
	if setsAccess.Match(postinst) {
		words = strings.FieldsFunc(string(postinst), func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;()", r) })
	}

	l := &listing{}
	if err := apt.ReadDeb(f, apt.DataPart, func(r *tar.Reader) (err error) {
		l.Entries, err = listTar(r)
		return err
	}); err != nil {
		return nil, err
	}
	sums := map[string]string{}
	for i := range l.Entries {
		e := &l.Entries[i]
		if e.Type == tar.TypeLink {
			e.Type, e.SHA256, e.Link = tar.TypeReg, sums[e.Link], ""
		}
		sums[e.Path] = e.SHA256
		// Scripts written before /usr was merged say /bin/ping for /usr/bin/ping.
		e.Adjusted = slices.ContainsFunc([]string{e.Path, strings.TrimPrefix(e.Path, "/usr"), path.Base(e.Path)},
			func(name string) bool { return slices.Contains(words, name) })
	}
	return l, nil
}

func listOpencode(f *os.File) (*listing, error) {
	plain, _, err := unpacked(f)
	if err != nil {
		return nil, err
	}
	defer func() { _ = plain.Close() }()
	entries, err := listTar(tar.NewReader(plain))
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Path == "/package/bin/opencode" {
			return &listing{Entries: []entry{{Path: opencodePath, Type: tar.TypeReg, Mode: 0o755, SHA256: e.SHA256}}}, nil
		}
	}
	return nil, errors.New("it has no package/bin/opencode")
}
