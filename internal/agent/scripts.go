package agent

import (
	"embed"
	"path"

	"boxbuild/internal/box/contract"
)

//go:embed scripts/*.sh scripts/*.py scripts/*.js
var scripts embed.FS

func script(name string) string {
	text, err := scripts.ReadFile("scripts/" + name)
	if err != nil {
		panic(err) // The rows name them, so no build could start.
	}
	return string(text)
}

// Launcher returns the script to install at Path instead of a link to the
// program, or "". It is there so that the agent is ready however it is started.
func (a Agent) Launcher(arch string) string {
	if a.Launch == "" {
		return ""
	}
	return "#!/bin/sh\nprogram=" + path.Join(contract.Agent, a.Tarballs[arch].Program) + "\n" + script("launch.sh") + a.Launch
}

// AttachCommand shows the agent on the terminal, and keeps it running when the terminal closes.
func (a Agent) AttachCommand(args []string) []string {
	if a.Attach != "" {
		return append([]string{"/bin/sh", "-c", a.Attach, "boxbuild"}, args...)
	}
	return append([]string{"/usr/bin/python3", "-ISc", script("keep.py"), a.Command}, args...)
}
