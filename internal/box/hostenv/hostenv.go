// Package hostenv decides which of the host's settings a box is given: a few
// variables, the git identity, the time zone, and what it takes to work on a
// company network. No message of this package holds a value, since any value may
// be a secret.
package hostenv

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/root"
	"boxbuild/internal/provider"
)

// DefaultFile is read when no env file is named: from the root of the project that the
// current folder is in, or else from that folder.
const DefaultFile = ".env"

// passed lists the variables that reach a box by default, in addition to its provider's key.
var passed = []string{contract.EnvGitName, contract.EnvGitEmail, "NO_COLOR", "FORCE_COLOR", "TERM", "COLORTERM"}

// Options are the user's choices.
type Options struct {
	// Given overrides what is found on the host.
	Given map[string]string
	// Assignments are KEY=VALUE, or KEY for the host's value. They override everything else.
	Assignments []string
	// Files take the place of [DefaultFile], and all their keys are passed.
	Files []string
	// Folders are the real folders that the box can write, or clones.
	Folders []string
	// Trust says that no box has written Files.
	Trust bool
	// ProjectFile is an env file in ProjectDir. All its keys are passed, in addition to those of the other files.
	ProjectDir, ProjectFile string
	// Workspace is where git is asked for the identity, which may depend on it.
	Workspace string
	// Secrets name further variables that are looked for as keys are, and are not passed.
	Secrets []string
	// Provider names the provider whose key is passed.
	Provider string
}

// Settings is what a box is given.
type Settings struct {
	Env map[string]string
	// Unasked names the variables that describe this machine, such as the git identity, unless the user has named them.
	Unasked []string
	Keys    Keys
	Company Company
	// Certificates holds the CA certificates that the host trusts, in PEM.
	Certificates []byte
	// TimeZone holds the data of the zone that TZ names, if the host has it.
	TimeZone []byte
	// Hidden names the env files that were passed, and the default one if it has a provider's key.
	Hidden   []string
	Warnings []string

	namer fault.Namer
}

func (s *Settings) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, s.namer.Sprintf(format, args...))
}

// Collect reads the settings. In order of precedence: the assignments, the host's
// environment, the env files, and the host's git configuration.
func Collect(ctx context.Context, opts Options) (Settings, error) {
	s, err := files.Await(ctx, func() (Settings, error) { return read(opts, fault.NamerOf(ctx)) })
	if err == nil {
		s.addGitIdentity(ctx, opts.Workspace)
	}
	return s, err
}

func read(opts Options, namer fault.Namer) (Settings, error) {
	assigned, err := ParseAssignments(opts.Assignments)
	if err != nil {
		return Settings{}, err
	}
	chosen, err := provider.Find(opts.Provider)
	if err != nil {
		return Settings{}, err
	}
	variable := chosen.KeyVariable
	wanted := append([]string{variable}, passed...)
	s := Settings{Env: map[string]string{}, Hidden: slices.Clone(opts.Files), namer: namer}
	s.addCompanyNetwork()
	entries, named, err := s.addFiles(opts, wanted, assigned)
	if err != nil {
		return Settings{}, err
	}
	s.addKeys(entries, opts.keyVariables())
	s.Keys.files = opts.usedFiles()
	for _, key := range wanted {
		// Empty counts as unset, as in a copy of .env.example that is half filled in.
		if value := os.Getenv(key); value != "" {
			s.Env[key] = value
		} else if s.Env[key] == "" {
			delete(s.Env, key)
		}
	}
	maps.Copy(s.Env, opts.Given)
	maps.Copy(s.Env, assigned)
	asked := func(name string) bool {
		_, given := opts.Given[name]
		_, isAssigned := assigned[name]
		_, inNamedFile := named[name]
		return given || isAssigned || inNamedFile
	}
	s.Keys.assumed, s.Keys.implicit = variable, !asked(variable)
	s.Unasked = slices.DeleteFunc(append([]string{"TZ"}, passed...), asked)
	s.Warnings = append(s.Warnings, checkPasted(variable, s.Env[variable])...)
	trustPipsHostsInUV(s.Env)
	s.addTimeZone(localTime)
	return s, nil
}

// ParseAssignments reads Options.Assignments. As with docker, a KEY without a value that
// the host has not set is left out.
func ParseAssignments(assignments []string) (map[string]string, error) {
	env := map[string]string{}
	for _, assignment := range assignments {
		key, value, set := strings.Cut(assignment, "=")
		if key == "" || strings.ContainsAny(key, " \t\r\n") {
			return nil, fault.Errorf("%s takes KEY=VALUE or KEY, with no space in the key", fault.Field("HostOptions.Env"))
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

// addFiles returns all that the files set, and the part of it that comes from files that were named.
func (s *Settings) addFiles(opts Options, wanted []string, assigned map[string]string) (all, named map[string]entry, err error) {
	all, named = map[string]entry{}, map[string]entry{}
	ofDefault, err := s.readDefaultFile(opts.keyVariables())
	if len(opts.Files) == 0 {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(key string) bool { return os.Getenv(key) != "" })
		setting := fault.Field("HostOptions.EnvFiles")
		if err != nil {
			return nil, nil, fault.Errorf("%w\nTo run without this file, pass %s", err, setting.Is(os.DevNull))
		}
		if err := s.take(ofDefault, wanted, fault.Messagef("this file does not set (with %s it can read the host's)", setting.Is(DefaultFile))); err != nil {
			return nil, nil, err
		}
		maps.Copy(all, ofDefault)
	}
	ofProject, err := s.addProjectFile(opts.ProjectDir, opts.ProjectFile, all)
	if err != nil {
		return nil, nil, err
	}
	found := envFiles{entries: map[string]entry{}}
	for _, file := range opts.Files {
		if err := found.addForNewBox(file, opts, assigned); err != nil {
			return nil, nil, err
		}
	}
	maps.Copy(named, ofProject)
	maps.Copy(named, found.entries)
	maps.Copy(all, named)
	return all, named, s.take(found.entries, slices.Sorted(maps.Keys(found.entries)), fault.Messagef("is not set"))
}

func defaultPath() string {
	if project, _ := root.Find("."); project.Dir != "" && project.Dir != files.RealPath(".") {
		return filepath.Join(project.Dir, DefaultFile)
	}
	return DefaultFile
}

// readDefaultFile does not expand the host's variables, because a box may have written the file. Otherwise
// GIT_USER_NAME=${AWS_SECRET_ACCESS_KEY} would carry that secret into the next run.
func (s *Settings) readDefaultFile(keyVariables []string) (map[string]entry, error) {
	path := defaultPath()
	// A folder of this name is a venv, and a pipe would hang the run.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	found := envFiles{host: noHost, entries: map[string]entry{}}
	err := found.read(path, false)
	// What cannot be read may be a key.
	if err != nil || slices.ContainsFunc(keyVariables, func(variable string) bool {
		key := found.entries[variable]
		return key.value != "" || key.err != nil
	}) {
		s.Hidden = append(s.Hidden, path)
	}
	return found.entries, err
}

func (s *Settings) take(entries map[string]entry, keys []string, unset fault.Message) error {
	for _, key := range keys {
		entry, found := entries[key]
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
