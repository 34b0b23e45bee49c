package export

import (
	"net/url"
	"slices"
	"strings"

	"boxbuild/internal/box/plan"
)

const referenceMark = "boxbuild-reference-to-"

// Reference stands for a variable's value while the box is planned. So no key's value comes near the output.
func Reference(name string) string { return referenceMark + name }

// IsSecret knows keys and passwords by their names, and logins in addresses.
func IsSecret(name, value string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	if plan.IsKeyName(name) || slices.Contains([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, words[len(words)-1]) {
		return true
	}
	return slices.ContainsFunc(strings.Fields(value), func(word string) bool {
		u, err := url.Parse(word)
		if err != nil {
			return strings.Contains(word, "://") && strings.Contains(word, "@")
		}
		_, hasPassword := u.User.Password()
		// On the web, a token often stands where the user's name would.
		return hasPassword || u.User != nil && strings.HasPrefix(u.Scheme, "http")
	})
}

// A variable has a value, or else the value of the secret that it names.
type variable struct{ name, value, secret string }

func variables(env []string) (all []variable) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if secret, is := strings.CutPrefix(value, referenceMark); is {
			all = append(all, variable{name: name, secret: secret})
		} else {
			all = append(all, variable{name: name, value: value})
		}
	}
	return all
}

// secrets names, in order, those that an environment refers to.
func secrets(env []string) (names []string) {
	for _, v := range variables(env) {
		if v.secret != "" {
			names = append(names, v.secret)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
