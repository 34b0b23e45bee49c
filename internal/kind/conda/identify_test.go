package conda

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/osv"
	"boxbuild/pins"
)

func TestADistributionHasItsReleasesVersion(t *testing.T) {
	for _, c := range []struct{ locked, held, want string }{
		{"2.5.1", "2.5.1", "2.5.1 --fix conda:x@9"},
		{"2.5.1", "2.5.1.post108", "2.5.1 --fix conda:x@9"},
		{"2.5.1", "0.0.0", "2.5.1 --fix conda:x@9"},
		{"2.5.1", "0+unknown", "2.5.1 --fix conda:x@9"},
		{"2.9.0.post0", "2.9.0.post0", "2.9.0.post0 --fix conda:x@9"},
		{"2024.1", "3.2", "3.2 conda"},
	} {
		p, fix := asReleased(osv.Package{Version: c.held}, pins.Artifact{Name: "x", Version: c.locked})
		assert.Equal(t, c.want, p.Version+" "+strings.Join(fix("9"), " "), c.held)
	}
}
