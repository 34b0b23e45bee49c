package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/fault"
)

const (
	maxVariable = 128*units.KiB - 1
	// The engine compares each variable with the others, and cannot be stopped at it.
	maxVariables = 10_000
)

// ValidateEnv refuses variables that no process can be given.
func ValidateEnv(env map[string]string) error {
	if len(env) > maxVariables {
		return fault.Invalid("%d environment variables are over the limit of %d; pass only those that the box needs", len(env), maxVariables)
	}
	for key, value := range env {
		switch {
		case key == "" || strings.ContainsAny(key, "=\x00"):
			// The name is not shown: what follows an "=" in it may be a secret.
			return fault.Invalid(`the name of an environment variable is empty, or holds "=" or NUL`)
		case strings.Contains(value, "\x00"):
			return fault.Invalid("the value of %s holds a NUL byte, which no environment can carry", key)
		case len(key)+1+len(value) > maxVariable:
			return fault.Invalid("the value of %s is over Linux's limit of 128 KiB; put it in a file", key)
		}
	}
	return nil
}

// Environ returns variables as NAME=value, sorted.
func Environ(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}
