package export

import (
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// networkPolicy stands for the plan's ports and allowlist. What it cannot admit exactly stays closed.
func (p *pod) networkPolicy() (object, error) {
	policy := object{"podSelector": object{"matchLabels": p.selector()}, "policyTypes": []string{"Ingress", "Egress"}}
	p.Gapf("the NetworkPolicy holds only if the cluster's network plugin enforces policies; other policies can add to it, and none blocks the Pod's own node")
	policy.set("ingress", p.ingress(p.Plan.Box.Ports))
	switch n := p.Plan.Network; n.Mode {
	case plan.Allowlist:
		model, err := n.Provider.Row()
		if err != nil {
			return nil, err
		}
		policy.set("egress", p.allowlist(append(slices.Clone(n.Allow), gateway.AllowEntry(model.URL))))
	case plan.Open:
		policy["egress"] = []object{{}}
		p.Gapf("an open network reaches the cluster's own services too, and a cloud's metadata service")
	}
	return policy, nil
}

// ingress admits the namespace's Pods to the ports that a run publishes beyond loopback.
func (p *pod) ingress(ports []plan.Port) []object {
	var open []object
	for _, port := range ports {
		protocol := "UDP"
		if !port.UDP {
			protocol, p.forwards = "TCP", append(p.forwards, fmt.Sprintf("%d:%d", port.Host.Port(), port.Box))
		}
		if !port.Host.Addr().IsLoopback() {
			open = append(open, object{"protocol": protocol, "port": port.Box})
		} else if port.UDP {
			p.Gapf("UDP port %d is not published, since kubectl forwards only TCP", port.Box)
		}
	}
	if open == nil {
		return nil
	}
	return []object{{"from": []object{{"podSelector": object{}}}, "ports": open}}
}

func (p *pod) allowlist(allow []string) (egress []object) {
	ranges, names := gateway.Ranges(allow)
	for _, r := range ranges {
		var ports []object
		for _, port := range r.Ports {
			ports = append(ports, object{"protocol": "TCP", "port": port})
		}
		egress = append(egress, object{"to": []object{{"ipBlock": object{"cidr": quoted(r.Prefix.String())}}}, "ports": ports})
	}
	p.Gapf("a NetworkPolicy admits addresses and no names, so these stay blocked: %s. Admit their addresses with %s, or those of a proxy that you name in HTTPS_PROXY",
		strings.Join(append(names, "the Python index"), ", "), fault.Field("Network.Allow").Is("RANGE:PORT"))
	p.Gapf("there is no gateway, so the box can read the provider's real key, and no connection is logged")
	if len(egress) == 0 {
		return nil
	}
	p.Gapf("the cluster's DNS is admitted, so that names lead to the allowed addresses; a query can carry data out")
	return append(egress, object{
		"to": []object{{
			"namespaceSelector": object{"matchLabels": object{"kubernetes.io/metadata.name": "kube-system"}},
			"podSelector":       object{"matchLabels": object{"k8s-app": "kube-dns"}},
		}},
		"ports": []object{{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 53}},
	})
}
