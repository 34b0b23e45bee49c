package kube

import (
	"encoding/json"
	"maps"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

// fields is part of a manifest, all of which is passed on.
type fields = map[string]any

var children, words = items[fields], items[string]

func items[T any](of fields, key string) (all []T) {
	list, _ := of[key].([]any)
	for _, item := range list {
		if typed, ok := item.(T); ok {
			all = append(all, typed)
		}
	}
	return all
}

const restoreTask = "export the box again, into 'kubectl apply -l " + contract.LabelRole + "=" + roleTask + " -f -', which starts nothing and keeps the claim"

// taskPod returns the export's Pod for tasks, with a container for each kind of access, and on node unless that is "".
func (b *Box) taskPod(name, node string, access []Access) ([]byte, error) {
	source := b.name + taskSuffix
	stored, found := b.find(kindConfigMap, source).Data[contract.TaskPod]
	if !found {
		return nil, fault.Of(fault.ErrConflict, "%s has no ConfigMap %s, which says how to reach the claim %s; %s", b.Target(), source, b.ClaimName(), restoreTask)
	}
	var pod fields
	_ = json.Unmarshal([]byte(stored), &pod)
	metadata, _ := pod["metadata"].(fields)
	spec, _ := pod["spec"].(fields)
	templates := children(spec, "containers")
	if pod["kind"] != kindPod || metadata == nil || len(templates) != 1 || len(words(templates[0], "command")) == 0 || !b.mountsClaim(spec, templates[0]) {
		return nil, fault.Invalid("%s in the ConfigMap %s is not a Pod whose one container has the claim %s at %s; %s",
			contract.TaskPod, source, b.ClaimName(), contract.Workspace, restoreTask)
	}
	delete(metadata, "generateName")
	metadata["name"] = name

	var containers []fields
	for _, a := range access {
		c, mounts := maps.Clone(templates[0]), children(templates[0], "volumeMounts")
		for i, mount := range mounts {
			if mount["mountPath"] == contract.Workspace {
				mounts[i] = maps.Clone(mount)
				mounts[i]["readOnly"] = a == Read
			}
		}
		c["name"], c["volumeMounts"], c["command"] = a, mounts, sealed(words(c, "command")...)
		containers = append(containers, c)
	}
	spec["containers"] = containers
	if node != "" {
		// Unlike nodeName, this waits for room on a node that is full.
		term := fields{"matchFields": []fields{{"key": "metadata.name", "operator": "In", "values": []string{node}}}}
		spec["affinity"] = fields{"nodeAffinity": fields{"requiredDuringSchedulingIgnoredDuringExecution": fields{"nodeSelectorTerms": []fields{term}}}}
		// A node that is cordoned is about to lose its box.
		spec["tolerations"] = append(children(spec, "tolerations"), fields{"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"})
	}
	return json.Marshal(pod)
}

func (b *Box) mountsClaim(spec, container fields) bool {
	return slices.ContainsFunc(children(spec, "volumes"), func(volume fields) bool {
		claim, _ := volume["persistentVolumeClaim"].(fields)
		name, _ := volume["name"].(string)
		return claim["claimName"] == b.ClaimName() && slices.ContainsFunc(children(container, "volumeMounts"), func(mount fields) bool {
			return mount["name"] == name && mount["mountPath"] == contract.Workspace
		})
	})
}
