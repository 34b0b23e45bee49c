// Package clone moves work between the host's repository and a copy of it that a box owns.
//
// Only git objects are transferred, as a pack on the standard streams of the scripts in inbox. The host's git
// runs only in the host's repository. This package does not use the engine: its caller runs the scripts.
package clone

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// maxListing bounds what is read from one git command. A few small trees can name billions of files.
const maxListing = 64 << 20

const shell = "/bin/sh"

// hostSettings keep git from starting programs, which the work may have changed, and from
// fetching what a pack lacks.
var hostSettings = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never",
	"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false",
}

// repoVariables are the variables by which a hook or an alias points git at another repository.
var repoVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE", "GIT_ALLOW_PROTOCOL",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// A session is a series of git commands. After its first error it runs nothing more and every result is
// empty, so a caller needs to check err only before it changes something itself.
type session struct {
	ctx  context.Context
	repo *Repo
	env  []string
	err  error
}

func (r *Repo) session(ctx context.Context) *session {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(repoVariables, name)
	})
	env = append(env, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1")
	if r.scratch != nil {
		env = append(env, "GIT_OBJECT_DIRECTORY="+r.scratch.path("objects"))
	}
	return &session{ctx: ctx, repo: r, env: env}
}

func (s *session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *session) command(ctx context.Context, args []string) *exec.Cmd {
	return s.program(ctx, s.repo.git, slices.Concat(hostSettings, args)...)
}

func (s *session) program(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = s.repo.Dir, s.env
	if s.repo.scratch != nil {
		cmd.ExtraFiles = []*os.File{s.repo.scratch.inUse}
	}
	// Git removes its lock files on this signal.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// gitError is a git command that failed, with its error output.
type gitError struct {
	command, stderr string
	code            int
}

func (e *gitError) Error() string { return fmt.Sprintf("git %s: %.2000s", e.command, e.stderr) }

func failure(err error, args []string, stderr []byte) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	for args[0] == "-c" {
		args = args[2:]
	}
	return &gitError{args[0], strings.TrimSpace(string(stderr)), exit.ExitCode()}
}

// stream runs git, and calls read with its output. If read fails, git is terminated.
func (s *session) stream(input io.Reader, read func(io.Reader) error, args ...string) {
	if s.err != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var stderr bytes.Buffer
	cmd := s.command(ctx, args)
	cmd.Stdin, cmd.Stderr = input, &stderr
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	s.err = err
	if err != nil {
		return
	}
	s.err = read(output)
	if s.err != nil {
		cancel()
	}
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() > 1 && s.ctx.Err() == nil {
		// Git failed by itself, which explains why the reader saw its output end early.
		s.err = nil
	}
	s.fail(context.Cause(s.ctx))
	s.fail(failure(err, args, stderr.Bytes()))
}

// runWithInput returns git's output for an input, without its last line break.
func (s *session) runWithInput(input string, args ...string) string {
	var output []byte
	s.stream(strings.NewReader(input), func(r io.Reader) (err error) {
		output, err = files.ReadAll(r, maxListing)
		return err
	}, args...)
	return strings.TrimSuffix(string(output), "\n")
}

func (s *session) run(args ...string) string { return s.runWithInput("", args...) }

// try is like run, for a command that answers no with exit code 1.
func (s *session) try(args ...string) (output string, yes bool) {
	if s.err != nil {
		return "", false
	}
	output = s.run(args...)
	if failed, ok := errors.AsType[*gitError](s.err); ok && failed.code == 1 {
		s.err = nil
		return output, false
	}
	return output, s.err == nil
}

// each calls visit with each NUL-terminated record of git's output, without keeping them in memory.
func (s *session) each(visit func(record string), args ...string) { s.eachFor(nil, visit, args...) }

func (s *session) eachFor(input io.Reader, visit func(record string), args ...string) {
	s.stream(input, func(r io.Reader) error {
		for records := bufio.NewReader(files.Limit(r, maxListing)); ; {
			record, err := records.ReadString(0)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("the list of files is %w", err)
			}
			visit(record[:len(record)-1])
		}
	}, args...)
}

func (s *session) list(args ...string) (records []string) {
	s.each(func(record string) { records = append(records, record) }, args...)
	return records
}

// runToCompletion runs a git command that changes the user's branches, and so must not be interrupted.
func (s *session) runToCompletion(args ...string) {
	s.fail(context.Cause(s.ctx))
	if s.err == nil {
		output, err := runDetached(s.command(context.WithoutCancel(s.ctx), args), "")
		s.err = failure(err, args, output)
	}
}

// runDetached runs a command in its own session and without pipes, so that it finishes even if
// this process is killed. It returns the start of the command's output.
func runDetached(cmd *exec.Cmd, input string) (output []byte, err error) {
	var streams [2]*os.File
	for i := range streams {
		if streams[i], err = os.CreateTemp("", "boxbuild-git-"); err != nil {
			return nil, err
		}
		defer func() { _ = streams[i].Close() }()
		_ = os.Remove(streams[i].Name())
	}
	// Space for the output is reserved now, while the disk has some.
	const maxOutput = 4096
	_, inputErr := streams[0].WriteAt([]byte(input), 0)
	if _, err := streams[1].WriteAt(make([]byte, maxOutput), 0); err != nil || inputErr != nil {
		return nil, cmp.Or(inputErr, err)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = streams[0], streams[1], streams[1], &syscall.SysProcAttr{Setsid: true}
	err = cmd.Run()
	output, _ = io.ReadAll(io.NewSectionReader(streams[1], 0, maxOutput))
	return bytes.TrimRight(output, "\x00"), err
}

// lines ends each of the records with a line break.
func lines(records []string) string { return strings.Join(append(slices.Clone(records), ""), "\n") }

// terminated ends each of the records with NUL.
func terminated(records []string) string {
	return strings.Join(append(slices.Clone(records), ""), "\x00")
}

// quoteFew lists the first few paths, for a message.
func quoteFew(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = strconv.Quote(path)
	}
	return strings.Join(text.Few(quoted, 5), ", ")
}
