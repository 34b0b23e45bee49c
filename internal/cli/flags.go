package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/settings"
	"boxbuild/runtime"
)

// This file has the flags and arguments that several commands take alike.

// addTTY declares --tty. Its result gives the user's choice, or nil if there was none.
func addTTY(cmd *cobra.Command) func() *bool {
	tty := cmd.Flags().BoolP("tty", "t", false, "force a terminal, or none with --tty=false (default: when there is one)")
	return func() *bool {
		if cmd.Flags().Changed("tty") {
			return tty
		}
		return nil
	}
}

// execFlags describe a further command in a box that is running.
type execFlags struct {
	env []string
	dir string
	tty func() *bool
}

func (f *execFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set `KEY=VALUE` for the command, or pass the host's KEY")
	flags.StringVarP(&f.dir, "workdir", "w", "", "run in `DIR`, which may be relative to /workspace")
	f.tty = addTTY(cmd)
}

// apply takes tty as [app.streams] does.
func (f *execFlags) apply(a *app, opts *runtime.ExecOptions, command []string, tty *bool) (err error) {
	opts.Command, opts.Dir = command, f.dir
	if opts.Env, err = hostenv.ParseAssignments(f.env); err != nil {
		return usageError{err}
	}
	if opts.Streams, err = a.streams(agent.StartedBy(command), command, tty); err != nil {
		return err
	}
	if opts.Streams.TTY {
		opts.Env = withTerminal(opts.Env)
	}
	return nil
}

// addWorkspace is for a command that looks up what 'boxbuild run' made.
func addWorkspace(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "workspace", "", "the workspace's `DIR` (default: as for run)")
	_ = cmd.MarkFlagDirname("workspace")
}

// idThenDash takes a sandbox's ID, and after -- what rest describes.
func idThenDash(rest string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == 1 || dash < 0 && len(args) == 1 {
			return nil
		}
		return fmt.Errorf("%s takes one ID, the workspace's, and %s after --", cmd.Name(), rest)
	}
}

func boolVariable(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(os.Getenv(name), "0"))
	if err != nil {
		return false, usagef("%s is %q: set it to 1 or 0", name, os.Getenv(name))
	}
	return on, nil
}

// memoryValue is a size in docker's spelling, where 1g is 1 GiB.
type memoryValue int64

func (m *memoryValue) String() string { return strconv.FormatInt(int64(*m), 10) }
func (*memoryValue) Type() string     { return "SIZE" }

func (m *memoryValue) Set(s string) error {
	size, err := settings.ParseSize(s)
	*m = memoryValue(size)
	return err
}

// secondsValue is a duration, where a bare number is seconds, as for docker.
type secondsValue time.Duration

func (s *secondsValue) String() string { return time.Duration(*s).String() }
func (*secondsValue) Type() string     { return "TIME" }

func (s *secondsValue) Set(arg string) error {
	if _, err := strconv.ParseFloat(arg, 64); err == nil {
		arg += "s"
	}
	d, err := time.ParseDuration(arg)
	if err != nil || d < 0 {
		return errors.New("write a time such as 30, 30s or 2m")
	}
	*s = secondsValue(d)
	return nil
}
