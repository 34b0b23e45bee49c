package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/check"
	"boxbuild/internal/dirs"
	"boxbuild/internal/settings"
	"boxbuild/internal/text"
	"boxbuild/pins"
	"boxbuild/runtime"
)

type checkOptions struct {
	image    imageFlags
	envFiles []string
	runtime  string
	only     []int
	json     bool
}

func newCheckCommand(a *app) *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test that the box works on this host",
		Long: `Test that the box works on this host, with ten checks in temporary workspaces.
The image is built first if it is missing. No model is called; criterion 10
downloads the ml and web stacks from the Python index.

` + check.Titles("the agent") + `
The exit code is 1 if a criterion failed. One that could not be checked is
shown as skipped, with the reason.`,
		Example: `  boxbuild check
  boxbuild check --harness ./my-harness --only 2,3
  boxbuild check --runtime runsc
  boxbuild check --image registry.example/team/box:1 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	o.image.add(cmd)
	cmd.Flags().StringArrayVar(&o.envFiles, "env-file", nil, "take settings from `FILE` in place of ./.env, as run does")
	cmd.Flags().StringVar(&o.runtime, "runtime", "", settings.ByKey("runtime").Usage())
	cmd.Flags().IntSliceVar(&o.only, "only", nil, "check only the criteria with these `NUMBERS`, such as 2,3")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the report as JSON")
	return cmd
}

func (o *checkOptions) run(ctx context.Context, a *app) error {
	for _, number := range o.only {
		if number < 1 || number > check.Count {
			return usagef("there is no criterion %d: --only takes numbers from 1 to %d", number, check.Count)
		}
	}
	if err := (runtime.Spec{Runtime: settings.ByKey("runtime").Pick(o.runtime, "")}).Validate(); err != nil {
		return usageError{err}
	}
	opts, err := o.subject(ctx, a)
	if err != nil {
		return err
	}
	// Every box would repeat what the engine cannot enforce. Calls do not overlap.
	warned := map[string]bool{}
	runner, err := runtime.Connect(ctx, runtime.Options{Warn: func(message string) {
		if !warned[message] {
			warned[message] = true
			a.note(message)
		}
	}})
	if err != nil {
		return err
	}
	defer func() { _ = runner.Close() }()
	opts.Runner = runner

	if !o.json {
		a.notef("checking %s", opts.Spec.Image)
		opts.Done = a.printCriterion
	}
	report, err := check.Run(ctx, opts)
	if err != nil {
		return err
	}
	if o.json {
		err = a.printJSON(report)
	} else {
		count := map[check.Status]int{}
		for _, c := range report.Criteria {
			count[c.Status]++
		}
		_, err = fmt.Fprintf(a.stdout, "\n%d passed, %d failed, %d skipped\n", count[check.Passed], count[check.Failed], count[check.Skipped])
	}
	if err == nil && !report.OK {
		return exitCode(exitFailure, nil)
	}
	return err
}

// subject gets the image, and gathers what it is to be checked with and against.
func (o *checkOptions) subject(ctx context.Context, a *app) (opts check.Options, err error) {
	trusted, err := boolVariable("BOXBUILD_TRUST")
	if err != nil {
		return opts, err
	}
	host, err := hostenv.Collect(ctx, hostenv.Options{Files: o.envFiles, Trust: trusted})
	if err != nil {
		return opts, err
	}
	opts = check.Options{Only: o.only, Keys: host.Keys, Spec: runtime.Spec{Env: host.Env, Certificates: host.Certificates}}
	if o.image.offline {
		opts.Spec.Network.Mode = runtime.NetworkNone
	}
	// Engines in a VM share the home folder, and not all of them /tmp.
	if opts.Scratch, err = dirs.Cache(); err != nil {
		return opts, err
	}
	if opts.Spec.Image, err = o.image.ensure(ctx, a); err != nil {
		return opts, err
	}
	if opts.Engine, err = a.engine(ctx); err != nil {
		return opts, err
	}
	if o.image.image != "" {
		// A ready image says which box's pins it is to be held to.
		image, err := opts.Engine.ImageInspect(ctx, o.image.image)
		if err != nil {
			return opts, err
		}
		if image.Config == nil || image.Config.Labels[contract.LabelBox] == "" {
			return opts, fmt.Errorf("%s is not a box, since it has no %s label; name an image from 'boxbuild image'", o.image.image, contract.LabelBox)
		}
		o.image.boxName = image.Config.Labels[contract.LabelBox]
		if row, err := agent.FromLabels(image.Config.Labels); err == nil && o.image.agent == "" && !row.Custom() && row.Name != agentName {
			o.image.agent = row.Name
		}
		if platform := image.Os + "/" + image.Architecture; slices.Contains(pins.Platforms(), pins.Platform(platform)) {
			o.image.platform = platform
		}
	}
	box, err := o.image.box(ctx, a)
	if err != nil {
		return opts, err
	}
	opts.Box, opts.Spec.Runtime = box.Pins, runSetting(o.image.opened, "runtime", o.runtime)
	opts.Spec.WritableHome = o.image.opened != nil && o.image.opened.Path() != ""
	return opts, nil
}

func (a *app) printCriterion(r check.Result) {
	status, detail := string(r.Status), text.CleanLines(r.Detail)
	const indent = "\n             "
	switch {
	case r.Status == check.Failed:
		status = strings.ToUpper(status)
		fallthrough
	case r.Status == check.Skipped:
		detail = indent + strings.ReplaceAll(detail, "\n", indent)
	case detail != "":
		detail = " (" + text.Clean(r.Detail) + ")"
	}
	_, _ = fmt.Fprintf(a.stdout, "%-7s  %2d  %s%s\n", status, r.Number, r.Title, detail)
}
