// Package clone moves work between the host's repository and a copy of it that a box owns.
//
// Only git objects cross, as a pack on the streams of the scripts in inbox. The
// host's git runs in the host's repository alone. This package knows no engine: its
// caller runs the scripts.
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

// redirecting are the variables by which a hook or an alias points git at another repository.
var redirecting = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE", "GIT_ALLOW_PROTOCOL",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// A session is a series of git commands. After its first error it runs nothing more, and
// every answer is empty, so a caller checks err only before it acts on its own.
type session struct {
	ctx  context.Context
	repo *Repo
	env  []string
	err  error
}

func (r *Repo) session(ctx context.Context) *session {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(redirecting, name)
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
	// At this signal git removes its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// gitError is a command that git refused, in git's words.
type gitError struct {
	command, words string
	code           int
}

func (e *gitError) Error() string { return fmt.Sprintf("git %s: %.2000s", e.command, e.words) }

func failure(err error, args []string, words []byte) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	for args[0] == "-c" {
		args = args[2:]
	}
	return &gitError{args[0], strings.TrimSpace(string(words)), exit.ExitCode()}
}

// stream runs git, and gives read its output. If read fails, git is ended.
func (s *session) stream(input io.Reader, read func(io.Reader) error, args ...string) {
	if s.err != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var words bytes.Buffer
	cmd := s.command(ctx, args)
	cmd.Stdin, cmd.Stderr = input, &words
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if s.err = err; err != nil {
		return
	}
	if s.err = read(output); s.err != nil {
		cancel()
	}
	err = cmd.Wait()
	s.fail(context.Cause(s.ctx))
	s.fail(failure(err, args, words.Bytes()))
}

// feed returns git's output for an input, without its last line break.
func (s *session) feed(input string, args ...string) string {
	var output []byte
	s.stream(strings.NewReader(input), func(r io.Reader) (err error) {
		output, err = files.ReadAll(r, maxListing)
		return err
	}, args...)
	return strings.TrimSuffix(string(output), "\n")
}

func (s *session) ask(args ...string) string { return s.feed("", args...) }

// try is ask for a command that says no with the exit code 1.
func (s *session) try(args ...string) (output string, yes bool) {
	if s.err != nil {
		return "", false
	}
	output = s.ask(args...)
	if refused, ok := errors.AsType[*gitError](s.err); ok && refused.code == 1 {
		s.err = nil
		return output, false
	}
	return output, s.err == nil
}

// each gives visit the records of an output that ends each with NUL, and keeps none.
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

// finish runs a git command that changes the user's branches.
func (s *session) finish(args ...string) {
	if s.fail(context.Cause(s.ctx)); s.err == nil {
		words, err := runDetached(s.command(context.WithoutCancel(s.ctx), args), "")
		s.err = failure(err, args, words)
	}
}

// runDetached gives a command a session of its own and no pipe, so that it goes on to its end
// whatever ends this process. It returns the start of the command's output.
func runDetached(cmd *exec.Cmd, input string) (words []byte, err error) {
	var streams [2]*os.File
	for i := range streams {
		if streams[i], err = os.CreateTemp("", "boxbuild-git-"); err != nil {
			return nil, err
		}
		defer func() { _ = streams[i].Close() }()
		_ = os.Remove(streams[i].Name())
	}
	// The room for the output is taken now, while the disk has some.
	const maxWords = 4096
	_, inputErr := streams[0].WriteAt([]byte(input), 0)
	if _, err := streams[1].WriteAt(make([]byte, maxWords), 0); err != nil || inputErr != nil {
		return nil, cmp.Or(inputErr, err)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = streams[0], streams[1], streams[1], &syscall.SysProcAttr{Setsid: true}
	err = cmd.Run()
	words, _ = io.ReadAll(io.NewSectionReader(streams[1], 0, maxWords))
	return bytes.TrimRight(words, "\x00"), err
}

// lines ends each of the records with a line break.
func lines(records []string) string { return strings.Join(append(slices.Clone(records), ""), "\n") }

// terminated ends each of the records with NUL.
func terminated(records []string) string {
	return strings.Join(append(slices.Clone(records), ""), "\x00")
}

// some names the first few of the paths, for a message.
func some(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = strconv.Quote(path)
	}
	return strings.Join(text.Few(quoted, 5), ", ")
}
