package container

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/fault"
)

func TestPrivatePathsAreChecked(t *testing.T) {
	assert.NoError(t, Spec{Private: []string{".venv", "web/node_modules/", "./target", "~/.cargo", "~/.config/gh", "~/.cache/x"}}.Validate())
	for _, bad := range []string{"", ".", "~", "~/", "~ann/x", "/etc", "~//etc", "..", "a/../b", "~/../x", "a:b", "a\nb", "*/x", ".git", "a/.GIT/hooks", "~/.config", "~/.local"} {
		assert.ErrorIs(t, Spec{Private: []string{bad}}.Validate(), fault.ErrInvalid, bad)
	}
}

func FuzzAPrivatePathStaysInside(f *testing.F) {
	for _, seed := range []string{".venv", "~/.cargo", "a/../..", "./."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if validatePrivate([]string{given}) == nil {
			assert.True(t, strings.HasPrefix(path.Join("/top", strings.TrimPrefix(given, "~/")), "/top/"), given)
		}
	})
}
