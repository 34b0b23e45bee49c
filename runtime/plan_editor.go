package runtime

import (
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
)

// addEditor completes the plan of an editor's box, which waits for its keeper, and adds its scripts to contents.
func (p *planner) addEditor(made *plan.Plan, contents map[string][]byte) {
	box := &made.Box
	add := func(name, target, content string) {
		box.Files, contents[name] = append(box.Files, plan.File{Name: name, Target: target}), []byte(content)
	}
	var commands [][]string
	// The services join the box's network, and so start after it.
	if len(made.Services.All) > 0 {
		commands = append(commands, made.Waiter().Entrypoint)
	}
	if made.Setup != nil {
		commands = append(commands, append([]string{contract.Entrypoint}, made.Setup.Once()...))
	}
	add("editor-start", contract.EditorStart, helper.EditorStart(made.Network.NeedsGateway(), commands...))
	add("editor-entrypoint", contract.EditorEntrypoint, helper.EditorEntrypoint())
	add("editor-profile", contract.EditorProfile, helper.EditorProfile())
	if box.Resolver != "" {
		// On a network of Compose's, an engine names its own server there.
		add("resolver", "/etc/resolv.conf", "nameserver "+box.Resolver+"\n")
	}
	box.Entrypoint = slices.Concat([]string{"/bin/sh", contract.EditorEntrypoint}, p.facts.Image.Entrypoint)
	if p.facts.Ticket != "" {
		box.Mounts = append(box.Mounts, mounts.Mount{Source: p.facts.Ticket, Target: contract.EditorTicket, ReadOnly: true})
	}
}
