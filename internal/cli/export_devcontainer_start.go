package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"boxbuild/internal/box/editor"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// This file lets an editor repeat the command line of 'export devcontainer' before each start.

// startVerb is in the files that users have, and so never changes.
const startVerb = "start-devcontainer"

func newStartDevcontainerCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: startVerb + " RECORD", Short: "Prepare and guard the box that an editor is about to start", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return startDevcontainer(cmd.Context(), a, args[0]) },
	}
}

func startDevcontainer(ctx context.Context, a *app, path string) error {
	record, err := editor.ReadRecord(path)
	if err != nil {
		return err
	}
	// The flags take their defaults from these.
	for name := range settingVariables() {
		_ = os.Unsetenv(name)
	}
	for name, value := range record.Variables {
		_ = os.Setenv(name, value)
	}
	// An editor may show a question, and give no way to answer it.
	if a.stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	var o devcontainerOptions
	if err = os.Chdir(record.Dir); err == nil {
		err = o.command(a).ParseFlags(record.Flags)
	}
	if err != nil {
		return fmt.Errorf("cannot repeat the export: %w; run 'boxbuild export devcontainer' again", err)
	}
	return o.withEngine(ctx, a, func(engine *runtime.Engine) error { return engine.StartDevcontainer(ctx, o.editor) })
}

// hasLogin matches an address with a password, or with a token where the user's name would stand.
var hasLogin = text.Regexp(`(?i)https?://[^/\s]*@|://[^/\s]*:[^/\s]*@`)

// settingVariables returns boxbuild's own, and those that name its folders. Left to the editor's
// environment are those with a login, and the one that approves whatever a project says.
func settingVariables() map[string]string {
	all := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		ours := strings.HasPrefix(name, "BOXBUILD_") || slices.Contains([]string{"XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"}, name)
		if ours && name != "BOXBUILD_TRUST" && !hasLogin().MatchString(value) {
			all[name] = value
		}
	}
	return all
}

// recordExport reads the command line again, since not every flag can spell the value that it has parsed.
func recordExport(a *app) (record editor.Record, err error) {
	record.Variables = settingVariables()
	if record.Dir, err = os.Getwd(); err != nil {
		return record, err
	}
	err = newDevcontainerCommand(a).Flags().ParseAll(a.args, func(flag *pflag.Flag, value string) error {
		if hasLogin().MatchString(value) {
			return fmt.Errorf("an export keeps its flags in a file, and --%s has a login; give that in the editor's environment instead", flag.Name)
		} else if info, err := os.Stat(value); flag.Name == "env-file" && err == nil && !info.Mode().IsRegular() && value != os.DevNull {
			return fmt.Errorf("each start reads %s again, and that is no regular file; name one that is", value)
		}
		record.Flags = append(record.Flags, "--"+flag.Name+"="+value)
		return nil
	})
	if err != nil {
		return record, usagef("%v", err)
	}
	return record, nil
}

// ownPath prefers the name on the PATH. That may be a link, which outlasts the upgrade that removes its target.
func ownPath() (string, error) {
	program, err := os.Executable()
	if named, lookErr := exec.LookPath(os.Args[0]); err == nil && lookErr == nil && files.RealPath(named) == files.RealPath(program) {
		return filepath.Abs(named)
	}
	return program, err
}
