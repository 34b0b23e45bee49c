package export

import (
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/provider"
)

// networkPolicy takes the ports and the allowlist out of spec, and returns the policy
// that stands for them. What it cannot admit exactly stays closed.
func (p *pod) networkPolicy(spec *container.Spec, a agent.Agent, model provider.Provider) object {
	policy := object{"podSelector": object{"matchLabels": p.selector()}, "policyTypes": []string{"Ingress", "Egress"}}
	p.gapf("the NetworkPolicy holds only if the cluster's network plugin enforces policies; other policies can add to it, and none blocks the Pod's own node")
	policy.set("ingress", p.ingress(take(&spec.Ports)))
	if name := take(&spec.Network.Join); name != "" {
		p.gapf("Network.Join is not carried: %s is a network of this machine's engine", name)
	}
	switch spec.Network.Mode {
	case container.NetworkNone:
	case container.NetworkAllowlist:
		policy.set("egress", p.allowlist(append(slices.Clone(take(&spec.Network.Allow)), gateway.AllowEntry(model.URL))))
		// The policy does the closing. A proxy that the user names stays, as the way to admit names.
		spec.Network.Mode, spec.Env[contract.EnvNetwork] = container.NetworkOpen, string(container.NetworkAllowlist)
		for name, value := range a.OfflineEnv {
			if spec.Env[name] == "" {
				spec.Env[name] = value
			}
		}
	default:
		policy["egress"] = []object{{}}
		p.gapf("an open network reaches the cluster's own services too, and a cloud's metadata service")
	}
	return policy
}

// ingress admits the namespace's Pods to the ports that a run publishes beyond loopback.
func (p *pod) ingress(ports []container.Port) []object {
	var open []object
	for _, port := range ports {
		protocol := "UDP"
		if !port.UDP {
			protocol, p.forwards = "TCP", append(p.forwards, fmt.Sprintf("%d:%d", port.Host, port.Box))
		}
		if port.HostIP.IsValid() && !port.HostIP.IsLoopback() {
			open = append(open, object{"protocol": protocol, "port": port.Box})
		} else if port.UDP {
			p.gapf("UDP port %d is not published, since kubectl forwards only TCP", port.Box)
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
	p.gapf("a NetworkPolicy admits addresses and no names, so these stay blocked: %s. Admit their addresses with Network.Allow=RANGE:PORT, or those of a proxy that you name in HTTPS_PROXY",
		strings.Join(append(names, "the Python index"), ", "))
	p.gapf("there is no gateway, so the box can read the provider's real key, and no connection is logged")
	if len(egress) == 0 {
		return nil
	}
	p.gapf("the cluster's DNS is admitted, so that names lead to the allowed addresses; a query can carry data out")
	return append(egress, object{
		"to": []object{{
			"namespaceSelector": object{"matchLabels": object{"kubernetes.io/metadata.name": "kube-system"}},
			"podSelector":       object{"matchLabels": object{"k8s-app": "kube-dns"}},
		}},
		"ports": []object{{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 53}},
	})
}
