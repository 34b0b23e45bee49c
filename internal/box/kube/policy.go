package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"

	"boxbuild/internal/box/contract"
)

// KeepClosed adds a policy that admits nothing, and so changes nothing while the export's own exist. 'kubectl delete'
// removes those at once, and gives the Pods time to end. This one goes with the claim, which outlasts each Pod that mounts it.
func (b *Box) KeepClosed(ctx context.Context) error {
	manifest, _ := json.Marshal(fields{ // Plain data always encodes.
		"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
		// It has no label, so that no selector deletes it with the others. That of an earlier claim may be about to go.
		"metadata": fields{
			"name":            b.name + ".closed-" + b.ClaimUID(),
			"ownerReferences": []fields{{"apiVersion": "v1", "kind": kindClaim, "name": b.ClaimName(), "uid": b.ClaimUID()}},
		},
		"spec": fields{
			"policyTypes": []string{"Ingress", "Egress"},
			"podSelector": fields{
				"matchLabels":      fields{contract.LabelInstance: b.name},
				"matchExpressions": []fields{{"key": contract.LabelRole, "operator": "In", "values": []string{roleBox, roleTask}}},
			},
		},
	})
	if _, err := b.kubectl.run(ctx, func(cmd *exec.Cmd) { cmd.Stdin = bytes.NewReader(manifest) }, "apply", "--filename=-", "--validate=false"); err != nil {
		return fmt.Errorf("cannot create the NetworkPolicy that keeps the box closed while it is deleted: %w", err)
	}
	return nil
}
