// Package env is the kind of pin for the variables that a team adds to the image.
// The declaration is all that there is to lock.
package env

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Kind is a variable.
var Kind = kind.Kind{
	Name: pins.KindEnv, Validate: validate, Requests: requests, Resolve: warn,
	Check:    func(pins.Declaration, pins.Box) kind.Problems { return nil },
	Identify: identify,
}

// maxBytes is for all variables together. Linux may allow a process no more than twice that.
const maxBytes = 64 << 10

var (
	validName = text.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	reserved  = text.Regexp(`^(HOME|USER|LOGNAME|TMPDIR|GIT_CONFIG_GLOBAL|XDG_(CONFIG|DATA|STATE)_HOME|(BOXBUILD|NSS_WRAPPER|TINI)_.*)$`)
	// validPath keeps the box's own folders, once.
	validPath   = text.Regexp(`^(/[^:$\n]*:)*(\$PATH|\$\{PATH\})(:/[^:$\n]*)*$`)
	secretName  = text.Regexp(`(?i)(^|_)(SECRET|TOKEN|PASSWORD|PASSWD|API_?KEY|ACCESS_KEY|SECRET_KEY|PRIVATE_KEY)$`)
	secretValue = text.Regexp(`://[^/@\s:]*:[^/@\s]+@|PRIVATE KEY-----|\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA)[\w-]{16,}`)
)

func validate(d pins.Declaration) (errs kind.Errors) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		var err error
		value := d.Env[name]
		size += len(name) + len(value)
		switch {
		case !validName().MatchString(name):
			err = errors.New("a name has only letters, digits and _, and starts with no digit")
		case reserved().MatchString(name):
			err = errors.New("the box depends on its own value; remove it")
		case strings.Contains(value, "\x00"):
			err = errors.New("a value cannot hold a NUL")
		case name == "PATH" && !validPath().MatchString(value):
			err = errors.New(`the box needs its own folders; add absolute ones around $PATH, as in "/opt/tool/bin:$PATH"`)
		case size > maxBytes:
			size, err = 0, fmt.Errorf("the variables are over the limit of %d KiB; put long text in a file", maxBytes>>10)
		}
		if err != nil {
			errs = append(errs, &kind.PinError{Kind: pins.KindEnv, Pin: name, Err: fmt.Errorf("cannot set %.80q: %w", name, err)})
		}
	}
	return errs
}

func requests(d pins.Declaration) (all []kind.Request) {
	for name, value := range d.Env {
		asked := fmt.Sprintf("%q", value)
		if LooksSecret(name, value) {
			// A request is shown in messages, and so in a pipeline's log.
			asked = "a value with the hash " + digest.FromString(value).Encoded()[:12]
		}
		all = append(all, kind.Request{Pin: name, Asked: asked})
	}
	return all
}

// LooksSecret judges a variable by its name and by its value.
func LooksSecret(name, value string) bool {
	return value != "" && secretName().MatchString(name) || secretValue().MatchString(value)
}

func warn(_ context.Context, j *kind.Job) error {
	env := j.Next.Declaration.Env
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if LooksSecret(name, env[name]) {
			j.Warnf("%s looks like a secret, and anyone with the lock or the image can read it; put a real one in .env", name)
		}
	}
	return nil
}
