//go:build extended

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestExtendedTheBoxWorksUnderGVisor(t *testing.T) {
	engine := daemons.StartGVisor(t)
	c := newCloner(t).with("DOCKER_HOST="+engine.Host, "BOXBUILD_RUNTIME=runsc")
	assert.Contains(t, c.must("run", "dmesg"), "gVisor")
	assert.Regexp(t, `runtimes? .*runsc`, c.must("doctor", "--offline"))
	t.Log(c.must("check", "--offline"))

	testbox.Must(t, c.in("x", "echo work >a"))
	assert.Contains(t, c.must("work", "diff", "x"), "+work")
	assert.Equal(t, "403", testbox.Must(t, c.with(egressEnv(t)...).boxbuild("run", "curl", "-so", "/dev/null", "-w", "%{http_code}", "http://example.invalid")))
}
