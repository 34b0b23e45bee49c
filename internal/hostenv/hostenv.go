// Package hostenv decides what of the host's settings a box is given: a few
// variables, the git identity, and what it takes to work on a company network.
// No message of this package holds a value, since any value may be a secret.
package hostenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// DefaultFile is read from the current folder when no env file is named.
const DefaultFile = ".env"

const (
	apiKey   = "OPENCODE_API_KEY"
	gitName  = "GIT_USER_NAME"
	gitEmail = "GIT_USER_EMAIL"
)

// passed lists the variables that reach a box unasked.
var passed = []string{apiKey, gitName, gitEmail, "NO_COLOR", "FORCE_COLOR", "TERM"}

// Options are the user's choices.
type Options struct {
	// Assignments are KEY=VALUE, or KEY for the host's value. They beat all else.
	Assignments []string
	// Files take the place of [DefaultFile], and all their keys are passed.
	Files []string
	// Workspace is where git is asked for the identity, which may depend on it.
	Workspace string
	// NoRoute says that the box cannot reach the host's proxy, so is not told of it.
	NoRoute bool
}

// Settings is what a box is given.
type Settings struct {
	Env map[string]string
	// Certificates holds the authorities that the host trusts, in PEM.
	Certificates []byte
	// Hidden names the env files, which the box should not see.
	Hidden   []string
	Warnings []string
}

func (s *Settings) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// Collect reads the settings. From the strongest: the assignments, the host's
// environment, the env files, and the host's git, pip and npm configuration.
func Collect(ctx context.Context, opts Options) (Settings, error) {
	assigned, err := ParseAssignments(opts.Assignments)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{Env: map[string]string{}, Hidden: append([]string{DefaultFile}, opts.Files...)}
	s.addCompanyNetwork(opts.NoRoute)
	if err := s.addFiles(opts.Files); err != nil {
		return Settings{}, err
	}
	for _, key := range passed {
		// Empty counts as unset, as in a copy of .env.example that is half filled in.
		if value := os.Getenv(key); value != "" {
			s.Env[key] = value
		} else if s.Env[key] == "" {
			delete(s.Env, key)
		}
	}
	maps.Copy(s.Env, assigned)
	// The provider would say only that the key is wrong, and it looks right.
	if strings.ContainsFunc(s.Env[apiKey], func(r rune) bool { return r <= ' ' || r > '~' }) {
		s.warn("%s holds a space, or a character that is invisible or not ASCII, as pasted text can; copy the key again", apiKey)
	}
	s.addGitIdentity(ctx, opts.Workspace)
	return s, nil
}

// ParseAssignments reads the arguments of -e. As with docker, a bare KEY that
// the host has not set is left out.
func ParseAssignments(assignments []string) (map[string]string, error) {
	env := map[string]string{}
	for _, assignment := range assignments {
		key, value, set := strings.Cut(assignment, "=")
		if key == "" || strings.ContainsAny(key, " \t\r\n") {
			return nil, errors.New("-e takes KEY=VALUE or KEY, with no space in the key")
		}
		if !set {
			value, set = os.LookupEnv(key)
		}
		if set {
			env[key] = value
		}
	}
	return env, nil
}

func (s *Settings) addFiles(files []string) error {
	if len(files) == 0 {
		return s.addDefaultFile()
	}
	parser := newParser(os.LookupEnv)
	for _, file := range files {
		if err := parser.readFile(file); err != nil {
			return err
		}
	}
	return s.take(parser, slices.Sorted(maps.Keys(parser.entries)), "is not set")
}

// addDefaultFile trusts little, because a box may have written the file. Were
// it to see the host's environment, GIT_USER_NAME=${AWS_SECRET_ACCESS_KEY}
// would carry that secret into the next run.
func (s *Settings) addDefaultFile() error {
	// A folder of this name is somebody's venv, and a pipe would hang the run.
	if info, err := os.Stat(DefaultFile); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	parser := newParser(func(string) (string, bool) { return "", false })
	if err := parser.readFile(DefaultFile); err != nil {
		return fmt.Errorf("%w\nTo run without this file, pass --env-file %s", err, os.DevNull)
	}
	wanted := slices.DeleteFunc(slices.Clone(passed), func(key string) bool { return os.Getenv(key) != "" })
	return s.take(parser, wanted, "this file does not set (with --env-file .env it can read the host's)")
}

func (s *Settings) take(p *parser, keys []string, unset string) error {
	for _, key := range keys {
		entry, found := p.entries[key]
		if !found {
			continue
		}
		if entry.err != nil {
			return entry.err
		}
		if entry.blanked {
			s.warn("%s: %s refers to a variable that %s, so that part is empty", entry.where, key, unset)
		}
		s.Env[key] = entry.value
	}
	return nil
}
