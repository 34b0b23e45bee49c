package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

type pinsListOptions struct {
	imageFlags
	json bool
}

func newPinsListCommand(a *app) *cobra.Command {
	var o pinsListOptions
	cmd := &cobra.Command{
		Use:   "list " + pinKindsUsage(),
		Short: "Show what is pinned",
		Example: `  boxbuild pins list
  boxbuild pins list ` + agentName + ` harness
  boxbuild pins list python --box ubuntu-24.04 --platform linux/arm64 --json`,
		ValidArgs: pinKindNames(),
		RunE:      func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	addSomeChoiceFlags(cmd, &o.imageFlags, "file", "box", "platform")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON, with files, sizes and full hashes")
	return cmd
}

func (o *pinsListOptions) run(ctx context.Context, a *app, args []string) error {
	kinds, err := parsePinKinds(args)
	if err != nil {
		return err
	}
	choice, err := o.choice()
	if err != nil {
		return err
	}
	p, err := o.project(ctx, a)
	if err != nil {
		return err
	}
	if choice, err = p.Choice(choice); err != nil {
		return err
	}
	locked, err := p.Lock(ctx)
	if err == nil && choice.Platform == "" {
		choice.Platform, err = o.client(a).Platform(ctx)
	}
	if err != nil {
		return err
	}
	box, err := locked.Box(choice.Box, choice.Platform)
	if err != nil {
		return usageError{err}
	}
	items := slices.DeleteFunc(box.Artifacts(), func(it pins.Artifact) bool { return kinds != nil && !slices.Contains(kinds, it.Kind) })
	if o.json {
		return a.printJSON(struct {
			Version  int             `json:"version"`
			Box      string          `json:"box"`
			Platform pins.Platform   `json:"platform"`
			Pins     []pins.Artifact `json:"pins"`
		}{1, box.Name, box.Platform, items})
	}
	var rows [][]string
	for _, it := range items {
		rows = append(rows, []string{string(it.Kind), it.Name, it.Group, fmt.Sprintf("%.12s", it.SHA256), it.Version})
	}
	return text.Table(a.stdout, []string{"KIND", "PIN", "GROUP", "SHA256", "VERSION"}, rows)
}
