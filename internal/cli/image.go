package cli

import (
	"bytes"
	"context"
	"fmt"
	"runtime"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/agent"
	"boxbuild/internal/box/terminal"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

type imageOptions struct {
	imageFlags
	destinationFlags
	sbom                    string
	noCache, printLLB, json bool
}

func newImageCommand(a *app) *cobra.Command {
	var o imageOptions
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Build the box from its pins",
		Long: `Build the box through BuildKit and load it into the container engine, unless the
engine has it already. With --push or --output it goes there instead, and no
engine is needed. The image's name is printed on stdout, progress on stderr.
In a project, --push also records the image's digest in the lock.

--push also sends this boxbuild's gateway to the same repository, as the tag
gateway-HASH, unless it is there. A box on a cluster runs beside that image.`,
		Example: `  boxbuild image
  boxbuild image --harness starter --json
  boxbuild image --build-arg ` + agent.Default.VersionPin + `=1.18.33
  boxbuild image --output type=oci,dest=box.tar --sbom box.spdx.json
  boxbuild image --platform linux/amd64,linux/arm64 --tag registry.example/team/box:1 --push`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	o.addChoice(cmd)
	o.builderFlags.add(cmd)
	o.destinationFlags.add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.noCache, "no-cache", false, "run every step again; checked downloads are kept")
	flags.StringVar(&o.sbom, "sbom", "", "also write an SPDX bill of materials to `FILE`")
	flags.BoolVar(&o.printLLB, "print-llb", false, "build nothing: write the graph to stdout, and the buildctl command for it to stderr")
	flags.BoolVar(&o.json, "json", false, "print the image's name and digests as JSON")
	for _, other := range []string{"json", "push", "output", "tag", "cache-from", "cache-to", "no-cache"} {
		cmd.MarkFlagsMutuallyExclusive("print-llb", other)
	}
	return cmd
}

func (o *imageOptions) run(ctx context.Context, a *app) error {
	options := build.ImageOptions{NoCache: o.noCache, Digests: o.json}
	if err := o.apply(&options); err != nil {
		return err
	}
	choices, err := o.choices()
	toEngine := !o.printLLB && !options.Push && len(options.Archives) == 0
	switch {
	case err != nil:
		return err
	case len(choices) > 1 && (toEngine || o.printLLB):
		return usagef("several platforms make an index, which needs --push or --output type=oci,dest=FILE")
	case len(choices) > 1 && o.sbom != "":
		return usagef("a bill of materials describes one platform: use --sbom with one --platform at a time")
	case !toEngine && o.platform == "":
		choices[0].Platform = pins.Platform("linux/" + runtime.GOARCH)
	}
	if o.push && len(o.tags) == 0 {
		if p, err := o.project(ctx, a); err != nil {
			return err
		} else if p.Registry() == "" {
			return usagef("--push needs the image's name: add --tag REGISTRY/NAME:TAG, or [image] registry to boxbuild.toml")
		}
	}
	o.publishing = o.push
	boxes, err := o.boxes(ctx, a, choices...)
	if err != nil {
		return err
	}
	if o.printLLB {
		return o.print(ctx, a, boxes[0])
	}
	image, err := o.client(a).Image(ctx, options, boxes...)
	if err != nil {
		return err
	}
	if err := o.writeSBOM(image.Platforms[0].Box); err != nil {
		return err
	}
	report := o.report(image)
	if o.json {
		return a.printJSON(report)
	}
	_, err = fmt.Fprintln(a.stdout, report.Ref)
	return err
}

func (o *imageOptions) print(ctx context.Context, a *app, box *build.Box) error {
	if terminal.Is(a.stdout) {
		return usagef("--print-llb writes binary data: redirect it, as in 'boxbuild image --print-llb >box.llb'")
	}
	box, args, err := o.client(a).WriteLLB(ctx, a.stdout, box)
	if err != nil {
		return err
	}
	a.note("give the definition to this command on its standard input:")
	if _, err := fmt.Fprintln(a.stderr, text.ShellJoin(args)); err != nil {
		return err
	}
	return o.writeSBOM(box)
}

func (o *imageOptions) writeSBOM(box *build.Box) error {
	if o.sbom == "" {
		return nil
	}
	var document bytes.Buffer
	if err := box.WriteSBOM(&document); err != nil {
		return err
	}
	if err := files.Write(o.sbom, document.Bytes(), 0o644); err != nil {
		return fmt.Errorf("cannot write the bill of materials to %s: %w", o.sbom, err)
	}
	return nil
}

// imageReport is the output of `image --json`. Its first platform also appears
// at the top level, which is all that most callers need.
type imageReport struct {
	Version int    `json:"version"`
	Ref     string `json:"ref"`
	Box     string `json:"box"`
	Built   bool   `json:"built"`
	// Digest is the manifest's or the index's, for an image that was pushed or written.
	Digest digest.Digest `json:"digest,omitempty"`
	platformReport
	Platforms []platformReport `json:"platforms"`
	// Gateways is empty unless the image was pushed.
	Gateways []build.GatewayImage `json:"gateways"`
}

type platformReport struct {
	Platform     pins.Platform   `json:"platform"`
	ConfigDigest digest.Digest   `json:"configDigest"`
	DiffIDs      []digest.Digest `json:"diffIDs"`
	Drift        []string        `json:"drift"`
}

func (o *imageOptions) report(image *build.Image) imageReport {
	report := imageReport{Version: 1, Ref: image.Ref, Box: image.Platforms[0].Box.Pins.Name, Built: image.Built, Digest: image.Digest}
	if len(o.tags) > 0 {
		report.Ref = o.tags[0]
	}
	for _, p := range image.Platforms {
		report.Platforms = append(report.Platforms, platformReport{p.Box.Pins.Platform, p.ConfigDigest, p.DiffIDs, append([]string{}, p.Box.Drift...)})
	}
	report.Gateways = append([]build.GatewayImage{}, image.Gateways...)
	report.platformReport = report.Platforms[0]
	return report
}
