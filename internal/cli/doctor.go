package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/builder"
	"boxbuild/internal/doctor"
	"boxbuild/internal/text"
)

type doctorOptions struct {
	image imageFlags
	json  bool
}

func newDoctorCommand(a *app) *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this host has, what it lacks, and the fix",
		Long: `Show whether this host can build and run the box: the engine and the limits
that it enforces, the processor, disk space, the builder, and each source of
inputs. It starts nothing and changes nothing.

The exit code is 1 if something failed, which is what would stop 'boxbuild run'.`,
		Example: `  boxbuild doctor
  boxbuild doctor --harness starter --offline
  boxbuild doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	o.image.add(cmd)
	cmd.Flags().Lookup("offline").Usage = "do not ask the sources"
	cmd.Flags().BoolVar(&o.json, "json", false, "print the report as JSON")
	return cmd
}

func (o *doctorOptions) run(ctx context.Context, a *app) error {
	box, err := o.image.box(ctx, a)
	if err != nil {
		return err
	}
	ref, err := o.image.ref(ctx, a)
	if err != nil {
		return err
	}
	report := doctor.Examine(ctx, doctor.Options{
		Engine:  a.engine,
		Builder: func(ctx context.Context) (string, error) { return o.describeBuilder(ctx, a) },
		Box:     box, Image: ref, Offline: o.image.offline, Fallback: o.image.fallback,
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case o.json:
		err = a.printJSON(report)
	default:
		err = text.Table(a.stdout, nil, findingRows(report.Findings))
	}
	if err == nil && !report.OK {
		return exitCode(exitFailure, nil)
	}
	return err
}

func (o *doctorOptions) describeBuilder(ctx context.Context, a *app) (string, error) {
	options := o.image.builder
	options.Engine = a.engine
	b, err := builder.Find(ctx, options)
	if errors.Is(err, builder.ErrNotStarted) {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	return b.Name, b.Close()
}

func findingRows(findings []doctor.Finding) (rows [][]string) {
	for _, f := range findings {
		status, name, lines := string(f.Status), f.Name, f.Detail
		if f.Status == doctor.Failed {
			status = strings.ToUpper(status)
		}
		if f.Fix != "" {
			lines += "\nfix: " + f.Fix
		}
		for line := range strings.SplitSeq(lines, "\n") {
			rows = append(rows, []string{status, name, line})
			status, name = "", ""
		}
	}
	return rows
}
