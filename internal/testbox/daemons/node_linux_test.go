//go:build extended

package daemons

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestExtendedANodeHasServicesAndEnforcesPolicies(t *testing.T) {
	cluster := StartCluster(t)
	node := cluster.AddNode(t, StartRegistry(t))
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	port := node.Expose(t, server.Listener.Addr().String())

	kubectl := func(args ...string) string { return testbox.Must(t, cluster.Kubectl(args...)) }
	kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce-")
	pod := func(name string, command ...string) {
		kubectl(append([]string{"run", name, "--image", "localhost/pause:1", "--overrides", `{"spec": {"automountServiceAccountToken": false}}`, "--command", "--", "/busybox"}, command...)...)
	}
	pod("server", "httpd", "-f", "-h", "/etc")
	pod("client", "sleep", "1d")
	kubectl("expose", "pod", "server", "--port", "80")
	kubectl("wait", "--for", "condition=Ready", "--timeout", "2m", "pods", "--all")
	probe := fmt.Sprintf(`b=/busybox; for url in server/hosts any.test:%s %s; do $b timeout 3 $b wget -qO /dev/null http://$url && echo open || echo closed; done
$b timeout 3 $b nc %s 53 -e $b true && echo open || echo closed`, port, node.Host+":"+port, node.Address)
	becomes := func(state string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			out, err := cluster.Kubectl("exec", "client", "--", "/busybox", "sh", "-c", probe).Output()
			assert.NoError(c, err)
			assert.Equal(c, strings.Repeat(state+"\n", 4), string(out))
		}, time.Minute, time.Second)
	}
	node.EnforcePolicies()
	becomes("open")
	kubectl("apply", "-f", write(t, node.path("policy.yaml"),
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}, policyTypes: [Egress]}}"))
	becomes("closed")
}
