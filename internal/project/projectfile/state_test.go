package projectfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Stored approvals hold these lines, and no longer match if one is spelled or placed otherwise.
func TestTheLinesOfAnApprovalStayAsTheyWereReleased(t *testing.T) {
	p := parse(t, `[image]
registry = "example.com/box"
[run]
mounts = ["/no/such:/data:ro"]
expendable = ["/out/"]
private = ["node_modules", "~/.cargo"]
env-file = ".env.box"
hide = ["b", "", "!a"]
ports = ["8000"]
pids = 0x40
cpu-shares = 0
cpus = 2.0
memory = "1G"
runtime = "runsc"
user = "1:1"
provider-url = "https://example.com/v1"
max-tokens = 2_000_000
provider-header = "api-key"
provider = "openai"
join = "net"
allow = ["b.example", "a.example"]
network = "allowlist"`, nil)
	assert.Equal(t, []string{
		"network allowlist", "allow b.example", "allow a.example", "join net", "provider openai", "provider-header api-key",
		"max-tokens 2000000", "provider-url https://example.com/v1", "user 1:1", "runtime runsc", "memory 1G", "cpus 2", "cpu-shares 0",
		"pids 64", "ports 8000", "hide b", "hide ", "hide !a", "env-file .env.box", "private node_modules", "private ~/.cargo",
		"expendable /out/", "mounts /no/such:/data:ro", "/data in the box is the host's /no/such", "registry example.com/box",
	}, p.State().Access)
	assert.Empty(t, parse(t, "[run]\nuser = ''\nallow = []", nil).State().Access)
}
