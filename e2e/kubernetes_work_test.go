package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// editorConfig returns a kubeconfig whose context "editor" is a new account with the role "edit".
func editorConfig(t *testing.T, cluster *daemons.Cluster, account string) string {
	admin := func(args ...string) string { return testbox.Must(t, cluster.Kubectl(args...)) }
	admin("create", "serviceaccount", account)
	// A controller joins these into that role.
	for _, role := range []string{"edit", "view"} {
		admin("create", "rolebinding", account+"-"+role, "--clusterrole", "system:aggregate-to-"+role, "--serviceaccount", "default:"+account)
	}
	return hostFile(t, fmt.Sprintf(`
current-context: editor
contexts: [{name: editor, context: {cluster: test, user: editor}}]
clusters: %s
users: [{name: editor, user: {token: %s}}]
`, admin("config", "view", "-o", "jsonpath={.clusters}"), admin("create", "token", account)))
}

// No Pod runs on this cluster, so the record of a clone that was sent is written here.
func TestACloneInAClusterIsKnownByItsClaim(t *testing.T) {
	t.Parallel()
	p := newExportTeam(t, func(*daemons.Registry) string { return "" })
	config := editorConfig(t, p.cluster, "editor")
	local := newCloner(t).with(p.cluster.Env()...).with("KUBECONFIG=" + config)
	c := local.with("DOCKER_HOST=unix://" + t.TempDir() + "/none")
	kubectl := func(args ...string) string { return testbox.Must(t, p.cluster.Kubectl(args...)) }
	server := kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}")
	record := func(name string) {
		head := c.sh("git rev-parse HEAD")
		content, err := json.Marshal(map[string]any{
			"version": 3, "id": "k7f3q2m5x4c6z2ab", "name": name, "repository": c.dir, "engine": server, "base": head, "start": head,
			"claim": map[string]string{"context": "editor", "namespace": "default", "uid": p.get("pvc/"+name+"-workspace", "{.metadata.uid}")},
		})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(c.state, "boxbuild/clones-v1", text.ShortHash(c.dir+"\x00"+name)+".json"), content, 0o600))
	}
	objects := func(name string) string {
		// With no controller, a deleted claim stays marked as such.
		const alive = `{{range .items}}{{if not .metadata.deletionTimestamp}}{{.kind}}/{{.metadata.name}} {{end}}{{end}}`
		return strings.TrimSpace(kubectl("get", "pods,pvc,configmaps,services,networkpolicies,secrets", "-l", "app.kubernetes.io/instance="+name, "-o", "go-template="+alive))
	}
	testbox.Must(t, local.in("here", "echo work >a"))
	p.export("kubernetes", "--clone", "shop")
	p.export("kubernetes", "--clone", "here")

	assert.Contains(t, c.fails(2, "work", "send", "Shop"), "cannot name a box")
	assert.Contains(t, c.fails(2, "work", "send", "shop", "-n", ""), "--namespace needs a NAME")
	assert.Contains(t, c.fails(2, "work", "send", "shop", "--context", "other"), "kubectl config get-contexts")
	assert.Regexp(t, "has no claim absent-workspace.* --context and --namespace", c.fails(1, "work", "send", "absent"))
	assert.Contains(t, c.fails(1, "work", "send", "shop", "-n", "kube-system"), "forbidden")
	assert.Contains(t, c.fails(1, "work", "send", "here"), "a clone on the engine at")
	c.sh("mkdir bin; printf '#!/bin/sh\\ntouch ran\\n' >bin/kubectl; chmod +x bin/kubectl")
	assert.Contains(t, c.with("PATH="+c.dir+"/bin:/usr/bin:/bin", "KUBECONFIG="+hostFile(t, "")).fails(2, "work", "send", "shop"), "kubectl")
	assert.Contains(t, c.fails(2, "work", "send", "shop", "--workspace", "bin"), "only a part of the repository")
	c.sh("test ! -e ran; rm -r bin; echo \"run.hide = ['!.env']\" >boxbuild.toml")
	assert.Contains(t, testbox.Run(t, c.with("BOXBUILD_TRUST=0").boxbuild("work", "send", "shop", "--json")).Stdout, `"not_approved"`)
	c.sh("rm boxbuild.toml")

	kubectl("create", "quota", "none", "--hard", "pods=0")
	kubectl("patch", "quota", "none", "--subresource", "status", "-p", `{"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}`)
	assert.Contains(t, c.fails(1, "work", "send", "shop"), "exceeded quota")
	require.Len(t, local.list(), 1, "a send that wrote nothing leaves no clone")

	record("shop")
	assert.Regexp(t, `here .* unapplied +no +-\nshop .* unknown +- +editor/default`, local.must("work", "list"))
	all := c.list()
	assert.Contains(t, all[0].Error, "nothing listens")
	assert.Contains(t, all[1].Error, "exceeded quota")
	kubectl("delete", "quota", "none")
	assert.Contains(t, local.fails(125, "run", "--clone", "shop", "true"), "only its Pod can run on it")
	assert.Contains(t, local.fails(1, "sandbox", "create", "shop", "--clone", "--repo", "app=."), "only its Pod can run on it")

	// The context leads to a server that is down, and then to one by another address, which has another claim.
	moved := func(to string) cloner {
		content, err := os.ReadFile(config)
		require.NoError(t, err)
		return local.with("KUBECONFIG=" + hostFile(t, strings.Replace(string(content), server, to, 1)))
	}
	down := moved("https://" + daemons.FreeAddress(t))
	all = down.list()
	assert.Equal(t, []runtime.WorkStatus{runtime.WorkUnapplied, runtime.WorkUnknown}, []runtime.WorkStatus{all[0].Status, all[1].Status})
	assert.Contains(t, down.fails(1, "work", "diff", "shop", "--json"), `"code":"unavailable"`)
	assert.Contains(t, down.fails(1, "work", "discard", "shop", "--yes"), "--forget")

	kubectl("delete", "pvc", "shop-workspace", "--wait=false")
	assert.Contains(t, c.fails(1, "work", "diff", "shop"), "is being deleted")
	kubectl("patch", "pvc", "shop-workspace", "-p", `{"metadata": {"finalizers": null}}`)
	p.export("kubernetes", "--clone", "shop")
	before := objects("shop")
	assert.Contains(t, moved(server+"/").fails(1, "work", "discard", "shop", "--yes"), "now leads to")
	assert.Contains(t, c.fails(1, "work", "apply", "shop"), "the one with its name is new")
	c.must("work", "discard", "shop")
	record("shop")
	down.must("work", "discard", "shop", "--forget")
	assert.Equal(t, before, objects("shop"))

	record("shop")
	labels := []string{"app.kubernetes.io/instance=shop", "app.kubernetes.io/name=boxbuild"}
	kubectl("create", "secret", "generic", "keys")
	kubectl("create", "configmap", "mine")
	kubectl(append([]string{"label", "secret/keys", "configmap/mine"}, labels...)...)
	kubectl("label", "secret/keys", "boxbuild.export=v1")
	kubectl("delete", "configmap", "shop-task")
	assert.Regexp(t, "may hold work .* has no ConfigMap shop-task", c.fails(1, "work", "discard", "shop"))
	neighbour := objects("here")
	c.must("work", "discard", "shop", "--yes")
	assert.Equal(t, "ConfigMap/mine Secret/keys", objects("shop"))
	assert.Equal(t, neighbour, objects("here"))
	local.must("work", "discard", "here", "--yes")
	assert.Empty(t, c.list())
}
