package imagename

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSplit(t *testing.T) {
	for image, want := range map[string]Name{
		"postgres":                           {"postgres", "", ""},
		"postgres:17":                        {"postgres", "17", ""},
		"postgres@sha256:1d":                 {"postgres", "", "sha256:1d"},
		"example.com:5000/team/db":           {"example.com:5000/team/db", "", ""},
		"example.com:5000/db:17.2@sha256:1d": {"example.com:5000/db", "17.2", "sha256:1d"},
	} {
		assert.Equal(t, want, Split(image))
	}
	assert.Equal(t, "db", Split("example.com:5000/team/db:17").Base())
	assert.Equal(t, "db:17@sha256:2e", Split("db:17@sha256:1d").WithDigest("sha256:2e"))
	assert.Equal(t, "example.com:5000/db@sha256:2e", Split("example.com:5000/db").WithDigest("sha256:2e"))
}
