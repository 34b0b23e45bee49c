package export

import (
	"fmt"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
)

// everything, as a list of a policy's rules, admits all.
var everything = []object{{}}

// policies returns one for each Pod. The gateway connects to the box, so a closed box needs no way out at all.
func (m *manifest) policies() []object {
	box := m.Plan.Box
	ingress, egress := m.fromNamespace(box.Ports), everything
	if box.Network == plan.NoNetwork {
		egress = nil
	}
	gateway, has := m.Plan.Gateway()
	if has {
		ingress = append(ingress, m.fromGateway())
	}
	// A box's name has no dot, so these are no other box's.
	all := []object{m.policy(plan.BoxPart, m.Name, ingress, egress), m.policy(plan.TaskPart, m.Name+"."+plan.TaskPart, nil, nil)}
	if !has {
		return all
	}
	ingress = m.fromNamespace(gateway.Ports)
	if probes := m.Plan.Export.Probes; len(probes) > 0 {
		ingress = append(ingress, forProbes(probes))
	}
	return append(all, m.policy(plan.GatewayPart, m.Name+"."+plan.GatewayPart, ingress, everything))
}

func (m *manifest) policy(part, name string, ingress, egress []object) object {
	spec := object{"podSelector": object{"matchLabels": m.selector(part)}, "policyTypes": []string{"Ingress", "Egress"}}
	spec.set("ingress", ingress)
	spec.set("egress", egress)
	return m.object(part, "networking.k8s.io/v1", "NetworkPolicy", name, object{"spec": spec})
}

func (m *manifest) fromGateway() object {
	return object{"from": []object{{"podSelector": object{"matchLabels": m.selector(plan.GatewayPart)}}}, "ports": []object{{"protocol": "TCP", "port": contract.RelayPort}}}
}

// forProbes leaves only the box's own policy to stop its check. It admits anyone, since these ports only
// greet, and a selector would keep the box out until the plugin has learnt its address.
func forProbes(ports []uint16) object {
	var admitted []object
	for _, port := range ports {
		admitted = append(admitted, object{"protocol": "TCP", "port": port}, object{"protocol": "UDP", "port": port})
	}
	return object{"ports": admitted}
}

// fromNamespace admits the namespace's Pods to the ports that a run publishes beyond loopback.
func (m *manifest) fromNamespace(ports []plan.Port) []object {
	var open []object
	for _, port := range beyondLoopback(ports) {
		open = append(open, object{"protocol": protocol(port), "port": port.Box})
	}
	if open == nil {
		return nil
	}
	return []object{{"from": []object{{"podSelector": object{}}}, "ports": open}}
}

func protocol(port plan.Port) string { return strings.ToUpper(port.Protocol()) }

func beyondLoopback(ports []plan.Port) (open []plan.Port) {
	for _, port := range ports {
		if !port.Host.Addr().IsLoopback() {
			open = append(open, port)
		}
	}
	return open
}

// published returns the box's ports, and the part that has them.
func (m *manifest) published() (part string, ports []plan.Port) {
	if gateway, _ := m.Plan.Gateway(); len(gateway.Ports) > 0 {
		return plan.GatewayPart, gateway.Ports
	}
	return plan.BoxPart, m.Plan.Box.Ports
}

// services lead the gateway to the box, and other Pods to its published ports.
func (m *manifest) services() (all []object) {
	if _, has := m.Plan.Gateway(); has {
		// The box is not ready before its gateway has come.
		spec := object{"selector": m.selector(plan.BoxPart), "publishNotReadyAddresses": true, "ports": []object{{"port": contract.RelayPort}}}
		all = append(all, m.object(plan.BoxPart, "v1", "Service", plan.RelayService(m.Name), object{"spec": spec}))
	}
	part, ports := m.published()
	var served []object
	named := map[string]bool{}
	for _, port := range beyondLoopback(ports) {
		if name := fmt.Sprint(port.Protocol(), "-", port.Host.Port()); !named[name] {
			named[name], served = true, append(served, object{"name": name, "protocol": protocol(port), "port": port.Host.Port(), "targetPort": port.Box})
		}
	}
	if served == nil {
		return all
	}
	return append(all, m.object(part, "v1", "Service", m.portsService(), object{"spec": object{"selector": m.selector(part), "ports": served}}))
}

func (m *manifest) portsService() string { return plan.ServiceFor("ports", m.Name) }

func (m *manifest) explainPorts() {
	part, ports := m.published()
	var forwards []string
	for _, port := range ports {
		if !port.UDP {
			forwards = append(forwards, fmt.Sprintf("%d:%d", port.Host.Port(), port.Box))
		} else if port.Host.Addr().IsLoopback() {
			m.Gapf("UDP port %d is not published, since kubectl forwards only TCP", port.Box)
		}
	}
	if len(forwards) > 0 {
		m.stepf("kubectl port-forward %s %s", m.nameOf(part), strings.Join(forwards, " "))
	}
	if len(beyondLoopback(ports)) > 0 {
		m.stepf("kubectl get service %s   # for the namespace's other Pods", m.portsService())
	}
}
