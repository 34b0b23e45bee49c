package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/pins"
)

type verifyOptions struct {
	imageFlags
	build.VerifyOptions
	json bool
}

func newVerifyCommand(a *app) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify-pins",
		Short: "Check that the lock, the graph and an image are what the pins say",
		Long: `Compare the declaration with the lock, the lock with the build graph, and an
image's files with the pinned artifacts. Nothing from the image is run. It builds
only for --rebuild, or if an added apt package's script seems to have changed a
program. With no image or no engine, the box's image is skipped.

A service's image must have its locked digest. It is looked for in the engine, then
in the cache, then in its registry.

The exit code is 1 on drift, and when something could not be checked.`,
		Example: `  boxbuild verify-pins                          # the image that 'boxbuild run' uses
  boxbuild verify-pins --harness starter        # the same, with the starter harness
  boxbuild verify-pins --image registry.example/team/box:latest
  boxbuild verify-pins --image ./box.tar --platform linux/arm64
  boxbuild verify-pins --rebuild                # does a second build give the same files?
  boxbuild verify-pins --upstream --json        # can every pin still be fetched?`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	o.addChoice(cmd)
	o.builderFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", os.Getenv("BOXBUILD_IMAGE"), "check `REF` in the engine or a registry, or an OCI or Docker archive ($BOXBUILD_IMAGE)")
	flags.BoolVar(&o.Upstream, "upstream", false, "also download every pin again, and check its hash and that it is not yanked")
	flags.BoolVar(&o.Rebuild, "rebuild", false, "also build again with no cache, and name each file that differs")
	flags.BoolVar(&o.RequireImage, "require-image", false, "fail if there is no image to check")
	flags.BoolVar(&o.NoCache, "no-cache", false, "read every layer and artifact again, instead of their cached file lists")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	flags.Lookup("platform").Usage = "linux/amd64 or linux/arm64 (default: the image's, else the engine's)"
	// The flag is accepted so that one set of flags serves every command.
	_ = flags.MarkHidden("fallback")
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, a *app) (err error) {
	if o.Upstream && o.offline {
		return usagef("--upstream needs the network: leave out --offline")
	}
	if o.Choice, err = o.choice(); err != nil {
		return err
	}
	p, err := o.project(ctx, a)
	if err != nil {
		return err
	}
	if o.Choice, err = p.Choice(o.Choice); err != nil {
		return err
	}
	declared, locked, err := p.Declaration()
	if err != nil {
		return err
	}
	if p.Path() == "" {
		o.Source, o.Box = pins.Source(), cmp.Or(o.Box, pins.DefaultBox)
	}
	report, err := o.client(a).Verify(ctx, declared, locked, o.VerifyOptions)
	if err != nil {
		return err
	}
	if o.json {
		err = a.printJSON(report)
	} else {
		err = printReport(a.stdout, report)
	}
	if err == nil && !report.OK() {
		if p.Path() != "" {
			// For a lock that is out of date, this error says what to do.
			_, err = p.Lock(ctx)
		}
		return exitCode(exitFailure, err)
	}
	return err
}
