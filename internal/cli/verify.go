package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"

	"boxbuild/internal/dirs"
	"boxbuild/internal/engine"
	"boxbuild/internal/fetch"
	"boxbuild/internal/harness"
	"boxbuild/internal/lockcheck"
	"boxbuild/internal/verify"
	"boxbuild/pins"
)

type verifyOptions struct {
	imageFlags
	upstream, json, noCache, requireImage bool
}

func newVerifyCommand(a *app) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify-pins",
		Short: "Check that the lock, the graph and an image are what the pins say",
		Long: `Compare the declaration with the lock, the lock with the build graph, and an
image's files with the pinned artefacts. Nothing is built, and nothing from the
image is run. With no image or no engine, only the source is checked.

The exit code is 1 on drift, and when something could not be checked.`,
		Example: `  boxbuild verify-pins                          # the image that 'boxbuild run' uses
  boxbuild verify-pins --harness starter        # the same, with the starter harness
  boxbuild verify-pins --image registry.example/team/box:latest
  boxbuild verify-pins --image ./box.tar --platform linux/arm64
  boxbuild verify-pins --upstream --json        # can every pin still be fetched?`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	o.addChoice(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.image, "image", os.Getenv("BOXBUILD_IMAGE"), "check `REF` in the engine or a registry, or an OCI or Docker archive ($BOXBUILD_IMAGE)")
	flags.BoolVar(&o.upstream, "upstream", false, "also download every pin again, and check its hash and that it is not yanked")
	flags.BoolVar(&o.requireImage, "require-image", false, "fail if there is no image to check")
	flags.BoolVar(&o.noCache, "no-cache", false, "read every layer and artefact again, in place of their cached file lists")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	flags.Lookup("platform").Usage = "linux/amd64 or linux/arm64 (default: the image's, else the engine's)"
	// The flag is accepted so that one set of flags serves every command.
	_ = flags.MarkHidden("fallback")
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, a *app) error {
	if o.upstream && o.offline {
		return usagef("--upstream needs the network: leave out --offline")
	}
	// A fallback image is the one in use, and the one whose drift matters most.
	o.fallback = true
	choice, err := o.single(ctx, a)
	stale := errors.Is(err, pins.ErrStale)
	if err != nil && !stale {
		return err
	}
	r := newVerifyReport(o.boxName, choice.Box.Platform)
	for _, p := range lockcheck.Source() {
		r.add(checkLock, verify.Difference{Kind: verify.Kind(p.Kind), Pin: p.Pin, Wanted: p.Wanted, Found: p.Found})
	}
	r.checked(checkLock, "matches the declaration")

	if stale || len(r.Differences) > 0 {
		// There is no telling what the graph and the image should hold.
		for _, check := range []string{checkGraph, checkImage} {
			r.skipped(check, "the lock must be renewed first: run 'make pins'")
		}
	} else if err := o.checkAll(ctx, a, r); err != nil {
		return err
	}

	r.conclude(o.requireImage)
	if o.json {
		err = a.printJSON(r)
	} else {
		err = r.print(a.stdout)
	}
	if err == nil && r.Status != statusOK {
		return exitCode(exitFailure, nil)
	}
	return err
}

func (o *verifyOptions) checkAll(ctx context.Context, a *app, r *verifyReport) error {
	if err := verifyGraphs(ctx, r); err != nil {
		return err
	}
	fetcher, err := o.site(a).Fetcher()
	if err != nil {
		return err
	}
	v := &verify.Verifier{Fetcher: fetcher}
	if !o.noCache {
		if v.CacheDir, err = dirs.Cache(); err != nil {
			return err
		}
	}
	if err := o.verifyImage(ctx, a, v, r); err != nil {
		return err
	}
	if o.upstream {
		return o.verifyUpstream(ctx, a, fetcher, r)
	}
	return nil
}

// verifyGraphs checks every locked box, since that takes milliseconds.
func verifyGraphs(ctx context.Context, r *verifyReport) error {
	for _, box := range pins.Locked().Boxes {
		if len(box.Debs) == 0 {
			continue
		}
		differences, err := verify.Graph(ctx, box)
		if err != nil {
			return err
		}
		r.add(checkGraph, differences...)
	}
	r.checked(checkGraph, "every source is pinned, and no step has a network")
	return nil
}

func (o *verifyOptions) verifyImage(ctx context.Context, a *app, v *verify.Verifier, r *verifyReport) error {
	image, err := o.open(ctx, a, v)
	switch {
	case o.image == "" && errors.Is(err, engine.ErrUnavailable):
		r.skipped(checkImage, "no image was checked: there is no container engine, and --image names no archive or registry")
		return nil
	case o.image == "" && errors.Is(err, verify.ErrNoImage):
		r.skipped(checkImage, "no image was checked: the engine has none for these pins and this harness ('boxbuild image' builds it)")
		return nil
	case err != nil:
		return err
	}
	if o.platform == "" && slices.Contains(pins.Platforms(), image.Platform) {
		o.platform = string(image.Platform)
	}
	box, err := o.box(ctx, a)
	if err != nil {
		return err
	}
	r.Platform = box.Platform
	if box.Base != "" {
		// Such a box may have been resolved only now.
		differences, err := verify.Graph(ctx, box)
		if err != nil {
			return err
		}
		r.add(checkGraph, differences...)
	}
	var archive []byte
	if box.Harness.Kind != pins.HarnessNone && box.Harness.Commit == "" {
		source, err := o.harnessSource(ctx, a)
		if err != nil {
			return err
		}
		if archive, err = source.Archive(ctx, v.Fetcher); err != nil {
			return err
		}
	}
	result, err := v.Check(ctx, image, box, archive)
	if err != nil {
		return err
	}
	r.Image = &verifiedImage{Ref: image.Name, DiffIDs: image.DiffIDs, Compared: result.Compared, Uncompared: result.Uncompared}
	r.add(checkImage, result.Differences...)
	r.checked(checkImage, fmt.Sprintf("%d files equal their pins; %d generated files have no reference", result.Compared, result.Uncompared))
	return nil
}

func (o *verifyOptions) harnessSource(ctx context.Context, a *app) (*harness.Source, error) {
	choice, err := o.single(ctx, a)
	if err != nil {
		return nil, err
	}
	return harness.Select(ctx, choice.Harness, choice.Box.Harness)
}

// open finds the image: a file, else in the engine, else in the registry that its name gives.
func (o *verifyOptions) open(ctx context.Context, a *app, v *verify.Verifier) (*verify.Image, error) {
	var platform pins.Platform
	if o.platform != "" {
		platforms, err := o.platforms(ctx, a, false)
		if err != nil {
			return nil, err
		}
		platform = platforms[0]
	}
	if file, ok := archivePath(o.image); ok {
		return verify.FromArchive(ctx, file, platform)
	}
	if ref, ok := strings.CutPrefix(o.image, "docker://"); ok {
		return v.FromRegistry(ctx, ref, platform)
	}
	if _, err := reference.ParseAnyReference(o.image); o.image != "" && err != nil {
		return nil, usagef("--image %q is not an image's name (%v); start a file's path with ./", o.image, err)
	}

	client, err := a.engine(ctx)
	if err == nil {
		var ref string
		if ref, err = o.ref(ctx, a); err != nil {
			return nil, err
		}
		var image *verify.Image
		if image, err = v.FromEngine(ctx, client, ref, platform); err == nil {
			return image, nil
		}
	}
	if o.image == "" || !errors.Is(err, verify.ErrNoImage) && !errors.Is(err, engine.ErrUnavailable) {
		return nil, err
	}
	if _, statErr := os.Stat(o.image); statErr == nil {
		return verify.FromArchive(ctx, o.image, platform)
	}
	// A bare name is local. Docker Hub's image of that name would be a stranger's.
	if !strings.Contains(o.image, "/") || o.offline {
		return nil, fmt.Errorf("%w; --image takes an image in the engine, a registry's HOST/NAME:TAG, or an archive's path", err)
	}
	return v.FromRegistry(ctx, o.image, platform)
}

// archivePath tells a file from an image's name. The prefixes are skopeo's.
func archivePath(image string) (string, bool) {
	for _, prefix := range []string{"oci-archive:", "docker-archive:"} {
		if file, ok := strings.CutPrefix(image, prefix); ok {
			return file, true
		}
	}
	isTar := slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz", ".tar.zst"}, func(ext string) bool { return strings.HasSuffix(image, ext) })
	return image, isTar || strings.HasPrefix(image, ".") || strings.HasPrefix(image, "/")
}

func (o *verifyOptions) verifyUpstream(ctx context.Context, a *app, fetcher *fetch.Fetcher, r *verifyReport) error {
	box, err := o.box(ctx, a)
	if err != nil {
		return err
	}
	source, err := o.harnessSource(ctx, a)
	if err != nil {
		return err
	}
	if !o.json {
		a.notef("downloading every pin of %s for %s again", box.Name, box.Platform)
	}
	upstream, err := verify.Upstream(ctx, fetcher, box, source)
	if err != nil {
		return err
	}
	r.add(checkUpstream, upstream.Differences...)
	r.Unreachable = append(r.Unreachable, upstream.Unreachable...)
	r.checked(checkUpstream, fmt.Sprintf("%d pins can be fetched with their hashes", upstream.Served))
	return nil
}
