//go:build extended && linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/testbox/mockmodel"
)

const clusterKey = "sk-kept-in-the-gateway-51c7"

// clusterTest has what its subtests share: a server that no box may reach, and a box with an open network and a server.
type clusterTest struct {
	clusterTeam
	denied, deniedAddress string
	neighbour             pod
	// reachesOutside tries that server, the cluster's DNS and that box, each by its address.
	reachesOutside string
}

func TestExtendedABoxInKubernetesKeepsItsGateway(t *testing.T) {
	c := clusterTest{clusterTeam: newClusterTeam(t, "denied.test", "model.test", "site.test", "api.test", "index.test")}
	c.denied, c.deniedAddress = c.serve("denied.test", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }))
	c.neighbour = c.withProject(t, "").start("neighbour", []string{"--network", "open"}, "python3", "-m", "http.server", "8000").running()
	c.reachesOutside = connects(c.deniedAddress, c.node.Address+":53", c.neighbour.get("{.status.podIP}")+":8000")
	accepted := c.withProject(t, "").start("accepted", []string{"--accept", "unenforced-policy"})

	t.Run("an unenforced policy stops the box", func(t *testing.T) {
		p := c.withProject(t, "").start("unenforced", []string{"--clone", "unenforced"}, "echo", "ran")
		assert.Contains(t, testbox.Run(t, p.command("work", "send", "unenforced")).Stderr, "does not enforce NetworkPolicy")
		refuses(p, "does not enforce NetworkPolicy")
	})
	// The same box, before and after, shows that the probe can tell, and that it is the policy that closes a box.
	accepted.running().prints("open open open", c.reachesOutside)
	c.node.EnforcePolicies()
	accepted.prints("closed closed closed", c.reachesOutside)

	for title, test := range map[string]func(*testing.T){
		"an agent finishes a task":           c.anAgentFinishesATask,
		"a clone outlives its Pod":           c.aCloneOutlivesItsPod,
		"a deleted box stays closed":         c.aDeletedBoxStaysClosed,
		"a send overwrites nothing":          c.aSendOverwritesNothing,
		"the gateway keeps its rules":        c.theGatewayKeepsItsRules,
		"a project has its ports and data":   c.aProjectHasItsPortsAndData,
		"another policy stops the box":       c.anotherPolicyStopsTheBox,
		"the other modes":                    c.theOtherModes,
		"the release's claims still mount":   c.theReleasesClaimsStillMount,
		"boxes side by side share no budget": c.boxesSideBySide,
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func refuses(p pod, why string) {
	require.Equal(p.t, "Failed", p.leaves("Pending", "Running"))
	said := p.kubectl("logs", p.name, "-c", "check-policy")
	assert.Contains(p.t, said, why)
	assert.Contains(p.t, said, "--accept unenforced-policy")
	assert.Contains(p.t, p.kubectl("describe", "pod", p.name), "the box was not started")
	assert.Empty(p.t, p.get("{.status.containerStatuses[*].containerID}"), "the box's container was made")
}

func (c clusterTest) anotherPolicyStopsTheBox(t *testing.T) {
	k := c.withProject(t, "")
	pods := map[string]pod{}
	for box, rule := range map[string]string{"all-egress": "{}", "dns-egress": "{ports: [{port: 53, protocol: UDP}]}"} {
		k.apply(fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: for-%[1]s}
spec: {podSelector: {matchLabels: {app.kubernetes.io/instance: %[1]s}}, policyTypes: [Egress], egress: [%s]}`, box, rule))
		pods[box] = k.start(box, nil, "echo", "ran")
	}
	refuses(pods["all-egress"], "443/TCP")
	refuses(pods["dns-egress"], "another policy opens port 53/UDP")
}

func (c clusterTest) aDeletedBoxStaysClosed(t *testing.T) {
	u := c.asClaimUser(t, "deleter", "")
	p := u.start("deleted", []string{"--clone", "deleted", "--network", "allowlist"}, "sleep", "infinity")
	u.work.must("work", "send", "deleted")
	p.running()
	closing := "networkpolicy/deleted.closed-" + u.kubectl("get", "pvc", "deleted-workspace", "-o", "jsonpath={.metadata.uid}")

	// The Pod is left, as if it took its time to end.
	u.kubectl("delete", "networkpolicies,pvc", "--wait=false", "-l", p.selector())
	for range 2 {
		assert.Equal(t, "closed closed closed", p.exec(c.reachesOutside))
	}
	u.kubectl("get", closing)
	u.kubectl("delete", "pod", "deleted", "--grace-period=1")
	u.kubectl("wait", "--for=delete", "--timeout", podTimeout.String(), closing)
}

func (c clusterTest) anAgentFinishesATask(t *testing.T) {
	k := c.withProject(t, "run.hide = ['payroll']\n"+fileService)
	k.sh("mkdir payroll; echo salaries >payroll/2026; echo 6 >six; git add six; git commit -qm second; echo 7 >seven")
	k.write(".env", "export OPENCODE_API_KEY=\""+clusterKey+"\"\nUNUSED_TOKEN=not-for-the-cluster\n")

	const program = "print(int(open('six').read()) * int(open('seven').read()), 'from python')\n"
	hold := make(chan struct{})
	model := mockmodel.Start(t, mockmodel.Options{Key: clusterKey, Script: []mockmodel.Step{
		mockmodel.Write("/workspace/answer.py", program),
		mockmodel.Bash("python answer.py | tee answer.txt; curl -sS https://" + c.denied),
		{Text: "The task is finished.", Hold: hold},
	}})
	behind, err := url.Parse(model.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: behind.Scheme, Host: behind.Host})
	site, _ := k.serve("model.test", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// Otherwise a quick reply closes the request's body, and that cuts the reply.
		assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
		proxy.ServeHTTP(w, req)
	}))
	flags := append(model.Flags(), "--provider-url", "https://"+site+behind.Path, "--clone", "shop")
	p := k.start("shop", flags, "opencode", "run", "compute the answer")
	k.must("work", "send", "shop")
	k.kubectl("logs", "shop")

	require.Eventually(t, func() bool { return model.Heard("tool", "42 from python") }, podTimeout, 100*time.Millisecond)
	assert.True(t, model.Heard("tool", "boxbuild allow --save "+c.denied), "the gateway refuses, and says how to allow")
	assert.False(t, model.Heard("tool", "reached"))
	assert.Equal(t, "closed closed closed", p.exec(c.reachesOutside))
	assert.Equal(t, ".git answer.py answer.txt boxbuild.lock boxbuild.toml seven six", p.exec("LC_ALL=C ls -A | xargs"))
	assert.Equal(t, "0", p.exec("git cat-file --batch-all-objects --batch | grep -ac -e salaries -e UNUSED_TOKEN; true"))

	containers := strings.Fields(p.get(`{.spec.containers[*].name} {.spec.initContainers[?(@.restartPolicy=="Always")].name}`))
	assert.ElementsMatch(t, []string{"box", "relay", "service-files"}, containers)
	for _, container := range containers {
		search := func(secret string) string {
			return k.kubectl("exec", "shop", "-c", container, "--", "sh", "-c", searchScript(secret))
		}
		assert.Equal(t, "found=0", search(clusterKey), container)
		assert.NotEqual(t, "found=0", search("HOME=/home/box"), "the search works in %s", container)
	}
	assert.NotEqual(t, "found=0", p.exec(searchScript("boxbuild-placeholder")))
	assert.NotContains(t, p.get("{.spec}"), `"shop-keys"`, "a container that has ended could have had the Secret")
	assert.Contains(t, p.gateway().get("{.spec}"), `"shop-keys"`)
	assert.NotContains(t, p.manifests, clusterKey)
	stored := k.kubectl("get", "secret", "shop-keys", "shop-keys-env", "--ignore-not-found", "-o", "yaml")
	assert.Contains(t, stored, "OPENCODE_API_KEY")
	assert.NotContains(t, stored, "UNUSED_TOKEN")
	t.Logf("the gateway's memory:\n%s", testbox.Must(t, exec.Command("grep", "-E", "^(VmHWM|VmRSS|RssAnon)", p.gateway().process()+"/status")))

	close(hold)
	require.Equal(t, "Succeeded", p.leaves("Running"))
	assert.Contains(t, k.kubectl("logs", "shop"), "The task is finished.")
	assert.Contains(t, k.must("work", "diff", "shop"), "+42 from python")
	k.must("work", "apply", "shop")
	assert.Equal(t, program, k.read("answer.py"))
	assert.Equal(t, "42 from python\n", k.read("answer.txt"))
	assert.Equal(t, "salaries\n", k.read("payroll/2026"))
}

// countingModel answers a call that has the key with 600 tokens.
func countingModel(k clusterTeam) (flags []string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	site, _ := k.serve("model.test", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if req.Header.Get("Authorization") != "Bearer "+clusterKey {
			http.Error(w, "no key", http.StatusUnauthorized)
			return
		}
		calls.Add(1)
		_, _ = io.WriteString(w, `{"usage":{"prompt_tokens":500,"completion_tokens":100}}`)
	}))
	k.write(".env", "OPENCODE_API_KEY="+clusterKey+"\n")
	return []string{"--provider-url", "https://" + site}, calls
}

// spend makes one call to the model.
const spend = callModel + ` -H "Authorization: Bearer $OPENCODE_API_KEY" | grep -o -e usage -e 'used up its budget'; true`

func (c clusterTest) theGatewayKeepsItsRules(t *testing.T) {
	const token = "tok-kept-outside-9e02"
	k := c.withProject(t, "")
	site, siteAddress := k.serve("site.test", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _, _ = io.WriteString(w, req.URL.Path) }))
	api, apiAddress := k.serve("api.test", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, req.Header.Get("X-Token") == token, " ", req.Header.Get("X-Token"))
	}))
	index, _ := k.serve("index.test", privatePythonIndex(t).Config.Handler)
	k.env = append(k.env, "TOKEN="+token, "PIP_INDEX_URL="+withLogin("https://"+index)+"/team/simple", "PIP_EXTRA_INDEX_URL=", "PIP_CERT="+k.certs.CA)
	flags, calls := countingModel(k)
	// The test's servers have a private address, which has to be allowed too.
	flags = append(flags, "--max-tokens", "1000", "--secret", "TOKEN="+api,
		"--allow", "GET "+site+"/docs/**", "--allow", "HEAD "+siteAddress, "--allow", "HEAD "+apiAddress)
	p := k.start("rules", flags).running()

	assert.Equal(t, "1000 0000000000000000 1 2 read-only", p.exec(
		`{ id -u; grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2; touch /usr/x 2>/dev/null || echo read-only; } | xargs`))
	for _, client := range []string{"", noProxyVariables} {
		assert.Equal(t, "/docs/a", p.exec(client+"curl -sS https://"+site+"/docs/a"))
		assert.Contains(t, p.exec(client+"curl -sS https://"+site+"/admin"), "'GET "+site+"/admin'")
		assert.Contains(t, p.exec(client+"curl -sS -d x https://"+site+"/docs/a"), "'POST "+site+"/docs/a'")
		assert.Equal(t, "true "+strings.Repeat("*", len(token)), p.exec(client+`curl -sS -H "X-Token: $TOKEN" https://`+api))
	}
	shown := p.exec(installAlpha + showSettings)
	assert.Contains(t, shown, "alpha from the mirror")
	assertNoLogin(t, shown)
	assert.Equal(t, "found=0", p.exec(searchScript(token)))
	assertNoLogin(t, "HOME=/home/box"+p.manifests)
	assert.NotRegexp(t, token+"|/team/simple", p.manifests)

	assert.Equal(t, "usage", p.exec(spend))
	log := k.kubectl("logs", "rules-gateway")
	for _, want := range []string{`"target":"` + site + `","verdict":"allowed"`, `"target":"` + site + `","verdict":"refused"`, `"kind":"provider"`, `"input":500`} {
		assert.Contains(t, log, want)
	}
	assert.NotRegexp(t, token+"|"+clusterKey+"|"+registryPassword, log)

	pid, err := strconv.Atoi(filepath.Base(p.gateway().process()))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	k.kubectl("wait", "--timeout", podTimeout.String(), "--for", "jsonpath={.status.containerStatuses[0].restartCount}=1", "pod/rules-gateway")
	p.prints("/docs/b", "curl -s https://"+site+"/docs/b; true")
	assert.Equal(t, "usage\nused up its budget", p.exec(spend+";"+spend))
	assert.EqualValues(t, 2, calls.Load())

	// A refusal says to export again. The annotation saves the minute that a kubelet takes to update files.
	k.start("rules", append(flags, "--allow", "GET "+site+"/admin"))
	k.kubectl("annotate", "pod", "rules-gateway", "updated=yes")
	p.prints("/admin", "curl -s https://"+site+"/admin; true")
	assert.Equal(t, "used up its budget", p.exec(spend))
}

func (c clusterTest) aProjectHasItsPortsAndData(t *testing.T) {
	k := c.withProject(t, "run.ports = ['0.0.0.0:8080:8000', '8001']\n"+fileService+"[[setup]]\nrun = 'echo step >>steps; cat boxbuild.toml >/dev/null'\n")
	const text = "pa55 $(HOME) \"two\"\nlines"
	k.write("values", "FROM_FILE=of-the-file\n")
	k.env = append(k.env, "FROM_HOST=of-the-host")
	p := k.start("web", []string{"--clone", "web", "-e", "TEXT=" + text, "-e", "FROM_HOST", "--env-file", "values"},
		"sh", "-c", "for port in 8000 8001; do python3 -m http.server --bind 127.0.0.1 $port & done; wait")
	assert.NotRegexp(t, "pa55|of-the-file|of-the-host", p.manifests)
	k.must("work", "send", "web")
	p.running().prints("step", "curl -s localhost:8000/steps; true")
	assert.Equal(t, text+" of-the-host of-the-file", p.exec(`printf '%s ' "$TEXT" "$FROM_HOST" "$FROM_FILE"`))
	assert.Equal(t, "start", p.exec("curl -fsS localhost:9000/starts"))

	visitor := c.neighbour
	visitor.t = t
	visitor.prints("step", "curl -s ports-web:8080/steps; true")
	assert.Equal(t, "closed closed", visitor.exec(connects(p.gateway().get("{.status.podIP}")+":8001", p.get("{.status.podIP}")+":9000")))

	address := daemons.FreeAddress(t)
	forward := k.cluster.Kubectl("port-forward", "web-gateway", strings.TrimPrefix(address, "127.0.0.1:")+":8001")
	said, err := forward.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, forward.Start())
	defer func() { _, _ = forward.Process.Kill(), forward.Wait() }()
	require.True(t, bufio.NewScanner(said).Scan())
	assert.Equal(t, "step", testbox.Must(t, exec.Command("curl", "-fsS", "--noproxy", "*", address+"/steps")))

	// The gateway stays, and finds the new Pod.
	k.kubectl("delete", "pod", "web")
	k.apply(p.manifests)
	assert.Equal(t, "start\nstart", p.running().exec("curl -fsS localhost:9000/starts"))
	visitor.prints("step", "curl -s ports-web:8080/steps; true")
}

func (c clusterTest) theOtherModes(t *testing.T) {
	k := c.withProject(t, "")
	flags, calls := countingModel(k)
	none, open := k.start("none", append(flags, "--network", "none")), k.start("open", append(flags, "--network", "open"))

	assert.Equal(t, "closed closed closed", none.running().exec(c.reachesOutside))
	assert.Empty(t, none.exec("curl -sk https://"+c.denied+"; true"))
	assert.Equal(t, "found=0", none.exec(searchScript(clusterKey)))

	assert.Equal(t, "open open closed", open.running().exec(c.reachesOutside), "no Pod reaches another box")
	assert.Equal(t, "reached", open.exec("curl -sS https://"+c.denied))
	assert.Equal(t, "usage", open.exec(spend))
	assert.Equal(t, "found=0", open.exec(searchScript(clusterKey)))
	assert.EqualValues(t, 1, calls.Load())
}

func (c clusterTest) theReleasesClaimsStillMount(t *testing.T) {
	search, err := name.NewTag(c.registry.Host + "/search:1")
	require.NoError(t, err)
	require.NoError(t, remote.Write(search, daemons.BusyboxImage(t, v1.Config{
		Volumes: map[string]struct{}{"/data": {}}, Cmd: []string{"/busybox", "sh", "-ec", "echo start >>/data/starts; exec /busybox httpd -f -p 7700 -h /data"},
	}), remote.WithAuth(&authn.Basic{Username: c.registry.User, Password: c.registry.Password})))
	k := c.withProject(t, fmt.Sprintf("run.private = ['~/.cargo']\nservices.my_search = { image = %q, port = 7700 }\n", search)+fileService)

	released, err := os.ReadFile("testdata/released-export.yaml")
	require.NoError(t, err)
	k.apply(strings.ReplaceAll(string(released), "IMAGE", search.String()))
	require.Equal(t, "Succeeded", pod{clusterTeam: k, name: "old"}.leaves("Pending", "Running"))
	k.kubectl("delete", "pod", "old")

	p := k.start("old", nil).running()
	assert.Equal(t, "released /workspace released /var/lib/box released /home/box/.cargo released start released start",
		p.exec("{ cat /workspace/kept /var/lib/box/kept ~/.cargo/kept; curl -fsS localhost:9000/starts localhost:7700/starts; } | xargs"))
	assert.Equal(t, "closed closed closed", p.exec(c.reachesOutside), "the release's policy was open")
}

func (c clusterTest) boxesSideBySide(t *testing.T) {
	k := c.withProject(t, "")
	flags, calls := countingModel(k)
	flags = slices.Clip(append(flags, "--max-tokens", "500"))
	first, second := k.start("first", flags), k.start("second", flags)
	assert.Equal(t, strings.ReplaceAll(first.manifests, "first", "second"), second.manifests)

	assert.Equal(t, "usage\nused up its budget", first.running().exec(spend+";"+spend))
	gateway, box := second.running().gateway().get("{.status.podIP}"), second.get("{.status.podIP}")
	assert.Equal(t, "closed closed closed closed", first.exec(connects(gateway+":31282", gateway+":443", box+":31282", box+":31281")))
	assert.Contains(t, first.exec("curl -sS http://relay-second:31282"), "not on the allowlist")
	assert.NotContains(t, k.kubectl("logs", "second-gateway"), `"kind":"provider"`)

	assert.Equal(t, "usage", second.exec(spend))
	assert.Contains(t, k.kubectl("logs", "second-gateway"), `"kind":"provider"`)
	assert.EqualValues(t, 2, calls.Load())
}
