package hostenv

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/provider"
)

// Keys are the providers' keys that the host has. Which of them a box gets can
// depend on its image's agent, so they are kept apart from its variables.
type Keys struct {
	byVariable map[string]string
	files      []string
	// assumed is the variable of the provider that was expected. implicit means that the
	// box has it only for that reason.
	assumed  string
	implicit bool
}

// Key returns the value of a provider's or a secret's variable.
func (k Keys) Key(variable string) string { return k.byVariable[variable] }

func (o Options) keyVariables() []string {
	variables := slices.Clone(o.Secrets)
	for _, p := range provider.All {
		variables = append(variables, p.KeyVariable)
	}
	return variables
}

// addKeys records the keys in the environment and in the env files. A malformed one may
// be the application's, and is not an error.
func (s *Settings) addKeys(entries map[string]entry, variables []string) {
	s.Keys.byVariable = map[string]string{}
	for _, variable := range variables {
		s.Keys.byVariable[variable] = cmp.Or(os.Getenv(variable), entries[variable].usable())
	}
}

// AddTo adds the key of p to env, and removes any other provider's key that the user did not ask for.
func (k Keys) AddTo(env map[string]string, p provider.Provider) (warnings []string) {
	if p.KeyVariable == k.assumed {
		return nil
	}
	if k.implicit {
		delete(env, k.assumed)
	}
	key := k.Key(p.KeyVariable)
	if _, given := env[p.KeyVariable]; given || key == "" {
		return nil
	}
	env[p.KeyVariable] = key
	return checkPasted(p.KeyVariable, key)
}

// LeftOut returns a provider whose key the host has, and env lacks.
func (k Keys) LeftOut(env map[string]string) (provider.Provider, bool) {
	for _, p := range provider.All {
		if _, given := env[p.KeyVariable]; !given && k.Key(p.KeyVariable) != "" {
			return p, true
		}
	}
	return provider.Provider{}, false
}

// checkPasted warns of a key that looks right, but that the provider would reject.
func checkPasted(variable, key string) []string {
	if !strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil
	}
	return []string{fmt.Sprintf("%s holds a space, or a character that is invisible or not ASCII, as pasted text can; copy the key again", variable)}
}
