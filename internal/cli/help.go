package cli

//go:generate go test -run TestTheReferenceIsCurrent -update

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"boxbuild/internal/settings"
)

// A helpGroup is a heading, and the names that go under it, in their order.
type helpGroup struct{ title, names string }

// manyFlags is the number of flags at which a command's help starts to group them.
const manyFlags = 13

// flagGroups serves every command that has many flags. The table of run settings says where its flags go.
var flagGroups = []helpGroup{
	withSettings(settings.Everyday, "workspace repo clone only tag push output", "agent harness no-cache tty stock fix all gone dry-run dir yes json help"),
	{"In the cluster", "name pull-secret storage storage-class gateway-image accept"},
	{"Further checks", "rebuild upstream require-image"},
	withSettings(settings.Isolation, "", "egress-log nats-url"),
	withSettings(settings.Model, "", ""),
	withSettings(settings.Limits, "", "disk"),
	{"Choosing the image", "file image box platform build-arg offline fallback"},
	{"Exports and build cache", "sbom compression cache-from cache-to no-gateway print-llb"},
	{"The builder", "progress addr builder-image tlsdir tlscacert tlscert tlskey tlsservername"},
}

// withSettings puts the flags of a group's run settings between two lists of other flags.
func withSettings(group settings.Group, before, after string) helpGroup {
	names := []string{before}
	for _, s := range settings.Table {
		if s.Group == group {
			names = append(names, s.Flag)
		}
	}
	return helpGroup{string(group), strings.Join(append(names, after), " ")}
}

// commandGroups is keyed by the path of the commands' parent.
var commandGroups = map[string][]helpGroup{
	"boxbuild": {
		{"Work in the box", "run shell allow work sandbox logs history undo"},
		{"Make the project's own box", "init add remove trust"},
		{"Build and verify the image", "image pins verify-pins audit"},
		{"Take the box elsewhere", "export"},
		{"Check and clean up this host", "doctor check cache reset"},
		{"Other commands", "completion help"},
	},
	"boxbuild sandbox": {
		{"Create and remove", "create start stop destroy"},
		{"Work in a sandbox", "attach exec cp"},
		{"Watch", "list inspect logs events monitor"},
	},
}

// A helpSection is a heading, and what one command has under it.
type helpSection[T any] struct {
	title string
	items []T
}

// arrange sorts items into their groups. Items in no group come last, under rest.
func arrange[T any](items []T, name func(T) string, groups []helpGroup, rest string) []helpSection[T] {
	var sections []helpSection[T]
	for _, group := range groups {
		section := helpSection[T]{title: group.title}
		for wanted := range strings.FieldsSeq(group.names) {
			if i := slices.IndexFunc(items, func(item T) bool { return name(item) == wanted }); i >= 0 {
				section.items = append(section.items, items[i])
				items = slices.Delete(items, i, i+1)
			}
		}
		sections = append(sections, section)
	}
	sections = append(sections, helpSection[T]{rest, items})
	return slices.DeleteFunc(sections, func(section helpSection[T]) bool { return len(section.items) == 0 })
}

func commandSections(cmd *cobra.Command) []helpSection[*cobra.Command] {
	listed := slices.DeleteFunc(slices.Clone(cmd.Commands()), func(sub *cobra.Command) bool { return sub.Hidden })
	return arrange(listed, (*cobra.Command).Name, commandGroups[cmd.CommandPath()], "Commands")
}

func flagSections(cmd *cobra.Command) []helpSection[*pflag.Flag] {
	var listed []*pflag.Flag
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				listed = append(listed, flag)
			}
		})
	}
	var groups []helpGroup
	if len(listed) >= manyFlags {
		groups = flagGroups
	}
	return arrange(listed, func(flag *pflag.Flag) string { return flag.Name }, groups, "Flags")
}

// printUsage writes the part of a command's help that follows its description.
func printUsage(cmd *cobra.Command) error {
	var lines []string
	heading := func(title string, body ...string) { lines = append(append(lines, "", title+":"), body...) }

	if cmd.HasSubCommands() {
		heading("Usage", "  "+cmd.CommandPath()+" COMMAND")
	} else {
		heading("Usage", "  "+cmd.UseLine())
	}
	if len(cmd.Aliases) > 0 {
		heading("Aliases", "  "+cmd.NameAndAliases())
	}
	if cmd.HasExample() {
		heading("Examples", cmd.Example)
	}
	for _, section := range commandSections(cmd) {
		heading(section.title)
		for _, sub := range section.items {
			lines = append(lines, fmt.Sprintf("  %-*s  %s", sub.NamePadding(), sub.Name(), sub.Short))
		}
	}
	for _, section := range flagSections(cmd) {
		flags := &pflag.FlagSet{}
		for _, flag := range section.items {
			flags.AddFlag(flag)
		}
		heading(section.title, strings.TrimRight(flags.FlagUsages(), "\n"))
	}
	if cmd.HasSubCommands() {
		lines = append(lines, "", fmt.Sprintf("See '%s COMMAND --help' for more about a command.", cmd.CommandPath()))
	}
	_, err := io.WriteString(cmd.OutOrStderr(), strings.Join(lines[1:], "\n")+"\n")
	return err
}
