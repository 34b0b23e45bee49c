// Package service says what a server beside the box is. Package container runs one.
package service

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"boxbuild/internal/text"
)

// Service has the fields of runtime.Service, which explains them.
type Service struct {
	Preset   string            `json:"preset,omitempty"`
	Command  []string          `json:"command,omitempty"`
	Image    string            `json:"image,omitempty"`
	Args     []string          `json:"args,omitempty"`
	Port     int               `json:"port,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Data     string            `json:"data,omitempty"`
	User     string            `json:"user,omitempty"`
	Database string            `json:"database,omitempty"`
}

const (
	maxServices = 16
	maxBytes    = 32 << 10
	// The gateway and the port forwarder listen in this range.
	firstOwnPort, lastOwnPort = 31280, 31999
)

var (
	validName     = text.Regexp(`^[a-z0-9][a-z0-9_-]{0,39}$`)
	validVariable = text.Regexp(`^[^=\x00]+$`)
)

// ListensOn is the service's port, or its preset's.
func (s Service) ListensOn() int { return cmp.Or(s.Port, Presets[s.Preset].Port) }

// Probe says how to tell that the service is ready. An image that is named like a
// preset is asked like it.
func (s Service) Probe() Probe {
	if ref, err := name.ParseReference(s.Image); err == nil {
		return Presets[path.Base(ref.Context().RepositoryStr())].Probe
	}
	return Presets[s.Preset].Probe
}

// An Error is what is wrong with one service.
type Error struct {
	// Key is the field to blame, in lower case. It may be one that is not set.
	Name, Key, Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("service %.50q: %s", e.Name, e.Problem) }

// CheckName refuses what cannot be part of a file's or a volume's name.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return &Error{name, "", "a name has up to 40 lower-case letters, digits, _ and -, and starts with a letter or digit"}
	}
	return nil
}

// Validate returns nil or an *Error.
func Validate(services map[string]Service) error {
	taken := map[int]string{}
	for i, name := range slices.Sorted(maps.Keys(services)) {
		s := services[name]
		if err := CheckName(name); err != nil {
			return err
		}
		if i == maxServices {
			return &Error{name, "", fmt.Sprintf("a box may have %d services; remove some", maxServices)}
		}
		if key, problem := s.problem(); problem != "" {
			return &Error{name, key, problem}
		}
		if other, clash := taken[s.ListensOn()]; clash {
			return &Error{name, "port", fmt.Sprintf("port %d is also that of %q, and both are on the box's localhost; give one of them another port", s.ListensOn(), other)}
		}
		taken[s.ListensOn()] = name
	}
	return nil
}

func (s Service) problem() (key, problem string) {
	var origins []string
	for key, given := range map[string]bool{"preset": s.Preset != "", "command": len(s.Command) > 0, "image": s.Image != ""} {
		if given {
			origins = append(origins, key)
		}
	}
	slices.Sort(origins)
	words := slices.Concat(s.Command, s.Args, []string{s.Image, s.Data})
	for variable, value := range s.Env {
		words = append(words, variable, value)
		if !validVariable().MatchString(variable) {
			return "env", `the name of a variable is empty, or holds "=" or NUL; correct it`
		}
	}
	_, known := Presets[s.Preset]
	_, badImage := name.ParseReference(s.Image)
	switch all, port := strings.Join(words, " "), s.ListensOn(); {
	case len(all) > maxBytes:
		return "", fmt.Sprintf("its settings are over the limit of %d KiB; put long text in a file of the image", maxBytes>>10)
	case strings.Contains(all, "\x00"):
		return "", "a setting holds a NUL, which no program can be given; remove it"
	case len(origins) == 0:
		return "", `it has nothing to run; add preset = "postgres", command = ["PROGRAM"] or image = "NAME:TAG"`
	case len(origins) > 1:
		return origins[0], fmt.Sprintf("it has both %s and %s; keep one, and put arguments for a preset or an image in args", origins[0], origins[1])
	case s.Preset != "" && !known:
		return "preset", fmt.Sprintf("there is no preset %.50q; choose %s, or give a command or an image in its place", s.Preset, strings.Join(PresetNames(), " or "))
	case s.Image != "" && badImage != nil:
		return "image", fmt.Sprintf("%.200q is not an image; write it like registry.example.com/name:tag", s.Image)
	case len(s.Command) > 0 && s.Command[0] == "":
		return "command", "the program's name is empty; put it first in the list"
	case len(s.Command) > 0 && len(s.Args) > 0:
		return "args", "args is for a preset or an image; put these in command"
	case s.Data != "" && s.Image == "":
		return "data", "data is for an image; remove it, since this service starts in a folder that lasts"
	case s.Data != "" && (!path.IsAbs(s.Data) || path.Clean(s.Data) == "/"):
		return "data", fmt.Sprintf("%.200q is not a folder of the image; write an absolute path, such as /data", s.Data)
	case port == 0:
		return "port", "it has no port for the box to wait for; add the one that it listens on, as in port = 8080"
	case port < 0 || port > 65535:
		return "port", fmt.Sprintf("there is no port %d; give one from 1 to 65535", port)
	case port >= firstOwnPort && port <= lastOwnPort:
		return "port", fmt.Sprintf("boxbuild uses the ports from %d to %d in the box; choose another", firstOwnPort, lastOwnPort)
	}
	return s.accountProblem()
}
