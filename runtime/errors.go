package runtime

import (
	"boxbuild/internal/fault"
)

// The kinds of error, for [errors.Is]. An error from the engine keeps the
// engine's own words.
var (
	// ErrUnavailable means that no engine answers, or that it went away. For a clone in a cluster it is about that.
	ErrUnavailable = fault.ErrUnavailable
	// ErrInvalid means that a request was refused as it stands.
	ErrInvalid = fault.ErrInvalid
	// ErrImageNotFound means that the engine does not hold the Spec's Image.
	ErrImageNotFound = fault.ErrImageNotFound
	// ErrNotFound means that what was named, such as a workspace's sandbox, does not exist.
	ErrNotFound = fault.ErrNotFound
	// ErrConflict means that what was named exists already, or is in use.
	ErrConflict = fault.ErrConflict
	// ErrNotRunning means that the sandbox exists, but has to be started first.
	ErrNotRunning = fault.ErrNotRunning
	// ErrOutputLimit means that a command wrote more than [Sandboxes.Output] keeps.
	ErrOutputLimit = fault.ErrOutputLimit
	// ErrTimeout means that a command was ended, since it ran past [ExecOptions.Timeout].
	ErrTimeout = fault.ErrTimeout
	// ErrSetup means that a sandbox did not start, since a [SetupStep] failed.
	ErrSetup = fault.ErrSetup
	// ErrUnapplied means that a private clone stays, since it may hold work that is nowhere else.
	ErrUnapplied = fault.ErrUnapplied
	// ErrNoCheckpoint means that a box was not started, since its folders could not be kept for
	// an undo. A Spec whose Expendable is "*" does without that.
	ErrNoCheckpoint = fault.ErrNoCheckpoint
	// ErrGitGuard means that a repository's configuration and hooks could not be
	// made read-only. A Spec with WritableGit does without that.
	ErrGitGuard = fault.ErrGitGuard
	// ErrUnguarded means that the box was stopped, because a hidden or guarded file could
	// not be covered again, or because a guarded file changed and was put back.
	ErrUnguarded = fault.ErrUnguarded
)

// SettingOf returns the setting that an error blames, as TYPE.FIELD, such as
// "Limits.Memory". That is the first which its message names: the one at fault, or
// the one that gives a way out. It returns "" for an error that names none.
//
// It also reads the errors of package build, whose settings are such as "Choice.Harness".
func SettingOf(err error) string { return fault.SettingOf(err) }
