package cli

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"boxbuild/build"
	"boxbuild/internal/text"
	"boxbuild/project"
	"boxbuild/runtime"
)

// This file has the JSON form of a failure. docs/formats.md lists its codes, which never change.

const (
	codeUsage       = "usage"
	codeInterrupted = "interrupted"
	codeFailed      = "failed"
)

// errorCodes has the most specific kinds first, since an error can have several.
var errorCodes = []struct {
	kind error
	code string
}{
	{runtime.ErrTimeout, "timeout"},
	{runtime.ErrSetup, "setup_failed"},
	{runtime.ErrUnguarded, "unguarded"},
	{runtime.ErrGitGuard, "git_guard"},
	{runtime.ErrNoCheckpoint, "no_checkpoint"},
	{runtime.ErrOutputLimit, "output_limit"},
	{runtime.ErrUnapplied, "unapplied"},
	{runtime.ErrUnavailable, "unavailable"},
	{runtime.ErrImageNotFound, "image_not_found"},
	{build.ErrNoRegistry, "no_registry"},
	{build.ErrNoData, "no_data"},
	{project.ErrNotApproved, "not_approved"},
	{project.ErrNoFile, "no_project"},
	{project.ErrDrift, "lock_outdated"},
	{runtime.ErrNotRunning, "not_running"},
	{runtime.ErrNotFound, "not_found"},
	{runtime.ErrConflict, "conflict"},
	{runtime.ErrInvalid, "invalid"},
	{build.ErrInvalid, "invalid"},
	{project.ErrInvalid, "invalid"},
}

func errorCode(err error) string {
	if _, ok := errors.AsType[usageError](err); ok {
		return codeUsage
	}
	if _, ok := errors.AsType[interrupt](err); ok {
		return codeInterrupted
	}
	for _, row := range errorCodes {
		if errors.Is(err, row.kind) {
			return row.code
		}
	}
	return codeFailed
}

type errorJSON struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func describeError(err error) errorJSON {
	return errorJSON{errorCode(err), text.CleanLines(asFlag.Error(err))}
}

// printFailure prints one line, which also fits a stream of JSON lines.
func (a *app) printFailure(err error) {
	out := json.NewEncoder(a.stdout)
	out.SetEscapeHTML(false)
	_ = out.Encode(struct {
		Version int       `json:"version"`
		Error   errorJSON `json:"error"`
	}{1, describeError(err)})
}

// asksForJSON reports whether a command was given --json. It reads
// the arguments again, since a bad flag may have kept cobra from reaching that one.
func asksForJSON(cmd *cobra.Command, args []string) (asked bool) {
	if cmd.Flag("json") == nil {
		return false
	}
	note := func(flag *pflag.Flag, value string) error {
		if flag.Name == "json" {
			asked, _ = strconv.ParseBool(value)
		}
		return nil
	}
	_, args, _ = cmd.Root().Find(args)
	flags := cmd.Flags()
	flags.ParseErrorsAllowlist.UnknownFlags = true
	_ = flags.ParseAll(args, note)
	// exec's flags stop at its ID, and go on after it up to the command.
	if rest := flags.Args(); len(rest) > 1 && cmd.Annotations[flagsAfterID] != "" {
		_ = flags.ParseAll(rest[1:], note)
	}
	return asked
}
