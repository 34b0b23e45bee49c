package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

func newPinsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pins",
		Short: "List, update and download the pinned inputs",
		Long: `The pins say what the box holds, down to the hash of every file. A project's
are in boxbuild.lock. The stock box's are compiled into this binary.`,
		Example: `  boxbuild pins list python
  boxbuild pins update --dry-run    # what is newer?
  boxbuild pins fetch               # for a later 'image --offline'`,
	}
	cmd.AddCommand(newPinsListCommand(a), newPinsUpdateCommand(a), newPinsFetchCommand(a))
	return cmd
}

func pinKindNames() (names []string) {
	for _, kind := range all.Names() {
		names = append(names, string(kind))
	}
	return names
}

// pinKindsUsage is the arguments of a command that takes kinds of pin.
func pinKindsUsage() string { return "[" + strings.Join(pinKindNames(), "|") + "]..." }

func parsePinKinds(args []string) (kinds []pins.Kind, err error) {
	for _, arg := range args {
		if arg == "agent" {
			arg = string(pins.KindAgent)
		}
		if !slices.Contains(pinKindNames(), arg) {
			return nil, usagef("%q is not a kind of pin: choose from %s", arg, strings.Join(pinKindNames(), ", "))
		}
		kinds = append(kinds, pins.Kind(arg))
	}
	return kinds, nil
}

// addSomeChoiceFlags declares some of the flags that select an image, with the meaning
// and the defaults that they have everywhere.
func addSomeChoiceFlags(cmd *cobra.Command, f *imageFlags, names ...string) {
	var template cobra.Command
	f.addChoice(&template)
	for _, name := range names {
		cmd.Flags().AddFlag(template.Flags().Lookup(name))
	}
}
