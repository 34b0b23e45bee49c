package hostenv

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
)

// gitTimeout limits the wait for a configuration that includes something that blocks, such as a pipe.
const gitTimeout = 5 * time.Second

const maxIdentity = 64 << 10

// addGitIdentity asks git itself, since only git knows which of its conditional
// includes apply. A host without git has no identity to give.
func (s *Settings) addGitIdentity(ctx context.Context, workspace string) {
	_, hasName := s.Env[contract.EnvGitName]
	_, hasEmail := s.Env[contract.EnvGitEmail]
	if hasName && hasEmail {
		return
	}
	git := FindGit(workspace)
	if git == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, git, "config", "--null", "--get-regexp", `^user\.(name|email)$`)
	cmd.Dir = workspace
	pipe, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return
	}
	// A box may have written the repository's configuration.
	out, err := files.ReadAll(pipe, maxIdentity)
	cancel()
	_ = cmd.Wait() // git fails when it finds nothing
	if errors.Is(err, files.ErrTooLarge) {
		s.warn("the box gets no identity from git, whose user.name and user.email are over %d KiB; see 'git config --show-origin user.name'", maxIdentity>>10)
		return
	}
	for record := range strings.SplitSeq(string(out), "\x00") {
		switch key, value, _ := strings.Cut(record, "\n"); {
		case key == "user.name" && !hasName:
			s.Env[contract.EnvGitName] = value
		case key == "user.email" && !hasEmail:
			s.Env[contract.EnvGitEmail] = value
		}
	}
}

// FindGit searches PATH, skipping folders that a box can write to: an activated venv in the
// workspace comes first in PATH, and the box could put a "git" in it.
func FindGit(workspace string) string {
	git := FindProgram("git", BoxCanWrite(workspace))
	if runtime.GOOS == "darwin" && git == "/usr/bin/git" && !hasGitConfig() {
		// It may be the stub that opens a dialog to install the developer tools.
		return ""
	}
	return git
}

// BoxCanWrite returns a test for the paths that lead through the workspace or the current folder.
func BoxCanWrite(workspace string) func(path string) bool {
	here, _ := os.Stat(".")
	there, _ := os.Stat(workspace)
	return func(path string) bool { return under(path, here, there) }
}

// PathWithout returns the absolute folders of PATH whose programs are not to be skipped.
func PathWithout(skip func(path string) bool) string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || skip(filepath.Join(dir, "program")) || skip(filepath.Join(files.RealPath(dir), "program"))
	})
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// FindProgram returns the first program of a name in the absolute folders of PATH that is not to be skipped, or "".
func FindProgram(name string, skip func(path string) bool) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if _, err := exec.LookPath(path); err == nil && filepath.IsAbs(path) && !skip(path) {
			return path
		}
	}
	return ""
}

// under reports whether a path, as written or resolved, leads through one of the folders.
func under(path string, folders ...os.FileInfo) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	for _, p := range []string{path, resolved} {
		for dir := filepath.Dir(p); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			info, _ := os.Stat(dir)
			for _, folder := range folders {
				if os.SameFile(info, folder) {
					return true
				}
			}
		}
	}
	return false
}

func hasGitConfig() bool {
	home, _ := os.UserHomeDir()
	for _, file := range []string{
		os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"),
		filepath.Join(home, ".config/git/config"), os.Getenv("XDG_CONFIG_HOME") + "/git/config",
	} {
		if _, err := os.Stat(file); err == nil {
			return true
		}
	}
	return false
}
