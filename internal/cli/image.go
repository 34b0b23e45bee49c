package cli

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/containerd/console"
	"github.com/moby/sys/atomicwriter"
	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"boxbuild/internal/build"
	"boxbuild/internal/sbom"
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
engine is needed. The image's name is printed on stdout, progress on stderr.`,
		Example: `  boxbuild image
  boxbuild image --harness starter --json
  boxbuild image --build-arg OPENCODE_VERSION=1.18.33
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
	options, err := o.buildOptions(a)
	if err != nil {
		return err
	}
	if err := o.apply(&options); err != nil {
		return err
	}
	options.NoCache, options.Fallback, options.Describe = o.noCache, o.fallback, o.json
	toEngine := !o.printLLB && !options.Push && len(options.Files) == 0

	plans, err := o.plans(ctx, a, toEngine, options)
	if err != nil {
		return err
	}
	if o.printLLB {
		return o.print(ctx, a, plans[0])
	}
	if toEngine {
		if options.Engine, err = a.images(ctx); err != nil {
			return err
		}
	}
	for _, file := range options.Files {
		if err := file.Open(); err != nil {
			return err
		}
		defer file.Close()
	}

	outcome, err := o.site(a).Build(ctx, plans, options)
	if err != nil {
		return err
	}
	report := o.report(outcome, toEngine)
	if err := o.writeSBOM(outcome.Plans[0]); err != nil {
		return err
	}
	if o.json {
		return a.printJSON(report)
	}
	_, err = fmt.Fprintln(a.stdout, report.Ref)
	return err
}

func (o *imageOptions) plans(ctx context.Context, a *app, toEngine bool, options build.Options) ([]*build.Plan, error) {
	platforms, err := o.platforms(ctx, a, toEngine)
	if err != nil {
		return nil, err
	}
	if len(platforms) > 1 {
		holdsIndex := !toEngine && !o.printLLB
		for _, file := range options.Files {
			holdsIndex = holdsIndex && file.Format == "oci"
		}
		if !holdsIndex {
			return nil, usagef("several platforms make an index, which needs --push or --output type=oci,dest=FILE")
		}
		if o.sbom != "" {
			return nil, usagef("a bill of materials describes one platform: use --sbom with one --platform at a time")
		}
	}
	var plans []*build.Plan
	for _, platform := range platforms {
		choice, err := o.choice(platform)
		if err != nil {
			return nil, err
		}
		plan, err := o.site(a).Plan(ctx, choice)
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (o *imageOptions) print(ctx context.Context, a *app, plan *build.Plan) error {
	if _, err := console.ConsoleFromFile(a.stdout); err == nil {
		return usagef("--print-llb writes binary data: redirect it, as in 'boxbuild image --print-llb >box.llb'")
	}
	plan, args, err := o.site(a).PrintLLB(ctx, a.stdout, plan, o.fallback)
	if err != nil {
		return err
	}
	for i, arg := range args {
		if !plainWord.MatchString(arg) {
			args[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	a.note("give the definition to this command on its standard input:")
	if _, err := fmt.Fprintln(a.stderr, strings.Join(args, " ")); err != nil {
		return err
	}
	return o.writeSBOM(plan)
}

// plainWord needs no quotes in a shell.
var plainWord = regexp.MustCompile(`^[\w./=:,-]+$`)

func (o *imageOptions) writeSBOM(plan *build.Plan) error {
	if o.sbom == "" {
		return nil
	}
	var document bytes.Buffer
	if err := sbom.Write(&document, plan.Box, plan.Ref); err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(o.sbom, document.Bytes(), 0o644); err != nil {
		return fmt.Errorf("cannot write the bill of materials to %s: %w", o.sbom, err)
	}
	return nil
}

// imageReport is the output of `image --json`. Its first platform also stands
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
}

type platformReport struct {
	Platform     string          `json:"platform"`
	ConfigDigest digest.Digest   `json:"configDigest"`
	DiffIDs      []digest.Digest `json:"diffIDs"`
	Drift        []string        `json:"drift"`
}

func (o *imageOptions) report(outcome *build.Outcome, inEngine bool) imageReport {
	report := imageReport{Version: 1, Ref: outcome.Plans[0].Ref, Box: outcome.Plans[0].Box.Name, Built: outcome.Built}
	if len(o.tags) > 0 {
		report.Ref = o.tags[0]
	}
	if !inEngine {
		report.Digest = outcome.Digest
	}
	for i, image := range outcome.Images {
		drift := append([]string{}, outcome.Plans[i].Drift...)
		report.Platforms = append(report.Platforms, platformReport{image.Platform, image.ConfigDigest, image.DiffIDs, drift})
	}
	report.platformReport = report.Platforms[0]
	return report
}
