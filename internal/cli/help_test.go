package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func helpOf(t *testing.T, words ...string) string {
	var out strings.Builder
	root := newRootCommand(&app{})
	root.SetOut(&out)
	root.SetArgs(append(words, "--help"))
	require.NoError(t, root.Execute())
	return out.String()
}

func TestHelpLeadsWithWhatIsUsedMost(t *testing.T) {
	assert.Regexp(t, `(?s)\nEveryday flags:\n +--workspace .*\nResource limits:\n +-m, --memory .*\nThe builder:\n.*--tlskey`, helpOf(t, "run"))
	assert.NotContains(t, helpOf(t, "run"), "In the cluster:")
	assert.Regexp(t, `\nEveryday flags:\n +-t, --tag `, helpOf(t, "image"))
	assert.Regexp(t, `(?s)\nWork in the box:\n  run .*\n  verify-pins .*\n  doctor `, helpOf(t))
}

func TestHelpListsEverythingOnceAndInAGroup(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		help := helpOf(t, strings.Fields(path)[1:]...)
		if strings.Contains(help, "\nEveryday flags:\n") {
			assert.NotContains(t, help, "\nFlags:\n", "%s: add its new flag to flagGroups", path)
		}
		if commandGroups[path] != nil {
			assert.NotContains(t, help, "\nCommands:\n", "%s: add its new command to commandGroups", path)
		}

		listed := map[string]int{}
		for line := range strings.Lines(help) {
			if before, after, found := strings.Cut(line, " --"); found && len(before) == len("  -e,") {
				listed[strings.Fields(after)[0]]++
			}
		}
		cmd.InitDefaultHelpFlag()
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			assert.Equal(t, !flag.Hidden, listed[flag.Name] == 1, "%s --%s", path, flag.Name)
		})
		for _, sub := range cmd.Commands() {
			assert.Equal(t, !sub.Hidden, strings.Contains(help, "\n  "+sub.Name()+"  "), sub.CommandPath())
			visit(sub)
		}
	}
	visit(newRootCommand(&app{}))
}
