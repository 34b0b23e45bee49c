package kube

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const template = `{"kind": "Pod", "metadata": {"generateName": "shop-task-"}, "spec": {
"containers": [{"name": "task", "command": ["sleep"], "volumeMounts": [{"name": "w", "mountPath": "/workspace"}, {"name": "t", "mountPath": "/var/tmp"}]}],
"volumes": [{"name": "w", "persistentVolumeClaim": {"claimName": "shop-workspace"}}, {"name": "t", "emptyDir": {}}]}}`

func boxWith(k Kubectl, pod string) *Box {
	claim, files := object{Kind: kindClaim}, object{Kind: kindConfigMap, Data: map[string]string{"pod.json": pod}}
	claim.Metadata.Name, claim.Metadata.UID, files.Metadata.Name = "shop-workspace", "u1", "shop-task"
	return &Box{k, "shop", []object{claim, files}}
}

func TestATaskReadsThroughAReadOnlyMount(t *testing.T) {
	manifest, err := boxWith(Kubectl{}, template).taskPod("p", "", []Access{Read, Write})
	require.NoError(t, err)
	var pod struct {
		Spec struct {
			Containers []struct {
				Name         string
				Command      []string
				VolumeMounts []struct{ ReadOnly bool }
			}
		}
	}
	require.NoError(t, json.Unmarshal(manifest, &pod))
	require.Len(t, pod.Spec.Containers, 2)
	for _, c := range pod.Spec.Containers {
		assert.Equal(t, []struct{ ReadOnly bool }{{c.Name == "read"}, {false}}, c.VolumeMounts)
		assert.Equal(t, sealed("sleep"), c.Command)
	}
	for _, wrong := range []string{"", "[]", `{"kind": "Pod"}`, strings.Replace(template, "shop-workspace", "other-workspace", 1)} {
		_, err := boxWith(Kubectl{}, wrong).taskPod("p", "", []Access{Read})
		assert.ErrorContains(t, err, "is not a Pod whose one container has the claim shop-workspace")
	}
}

// twoNodes puts the box on the node b just after the task has gone to a, where its claim then cannot be mounted.
const twoNodes = `#!/bin/sh
cd "${0%/*}"
pod() { printf '{"type": "ADDED", "object": {"metadata": {"name": "%s"}, "spec": {"nodeName": "%s"}, "status": {"phase": "%s"}}}' "$@"; }
case "$1 $2" in
create*) cat >pod.json; echo create >>log ;;
delete*) echo delete >>log ;;
"get pods")
	task=$(grep -o 'shop-task-[a-z0-9]*' pod.json)
	if grep -qF '"values":["b"]' pod.json; then pod shop b Running; pod "$task" b Running; else pod "$task" a Pending; pod shop b Pending; fi
	exec sleep 1000 ;;
*) printf '{"metadata": {"uid": "%s"}}' "$CLAIM" ;;
esac
`

func TestATaskFollowsItsBoxToANode(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kubectl"), []byte(twoNodes), 0o755))
	task := func(claim string) *Task {
		return boxWith(Kubectl{program: filepath.Join(dir, "kubectl"), env: append(os.Environ(), "CLAIM="+claim)}, template).Task(t.Errorf, Read)
	}
	first := task("u1")
	require.NoError(t, first.start(t.Context()))
	first.Close(t.Context())
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	require.NoError(t, err)
	assert.Equal(t, "create\ndelete\ncreate\ndelete\n", string(log))

	assert.ErrorContains(t, task("u2").Run(t.Context(), Read, "true", nil, nil, nil), "was replaced just now")
}
