package env

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func FuzzPATHKeepsTheBoxsFoldersAndAddsNoRelativeOne(f *testing.F) {
	f.Add("/opt/a:${PATH}:/opt/b")
	f.Add("$PATH:")
	f.Fuzz(func(t *testing.T, value string) {
		if len(validate(pins.Declaration{Env: map[string]string{"PATH": value}})) > 0 {
			return
		}
		require.Equal(t, 1, strings.Count(value, "$"))
		for folder := range strings.SplitSeq(value, ":") {
			require.Regexp(t, `^/|^\$\{?PATH\}?$`, folder)
		}
	})
}

func TestVariablesHaveALimit(t *testing.T) {
	errs := validate(pins.Declaration{Env: map[string]string{"A": strings.Repeat("a", maxBytes)}})
	require.Len(t, errs, 1)
	require.ErrorContains(t, errs[0], "over the limit of 64 KiB")
}
