package helper

// This file exists for the sandboxes of releases before the helper. A sandbox keeps its
// image, mounts and command, so these still have a script for each job. No new box uses them.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"boxbuild/internal/box/contract"
)

const (
	legacyStarted = "/tmp/.boxbuild-started"
	// legacyServices was mounted. Only one version of it was ever released.
	legacyServices       = "/mnt/boxbuild/services"
	legacyServicesSHA256 = "83a7b6c30b3eac33d021b29bdfa106f3604a255fcccdef97779e33bb45952651"
)

// Legacy returns the commands for such a sandbox.
func Legacy() Commands {
	return Commands{map[string][]string{
		"relay":             {contract.Libexec + "/relay", "/tmp/.boxbuild-ready"},
		"await-open":        {contract.Libexec + "/await-relay"},
		"open-for-services": {"/bin/sh", legacyServices, "ready"},
		"await-start":       Shell(`until [ -e ` + legacyStarted + ` ]; do sleep 0.01; done`),
		// The command can delete the file, so the script's sockets are looked at too.
		"held": Shell(`listens() { grep -q "@boxbuild-$1" /proc/net/unix; }
[ -e ` + legacyStarted + ` ] || { listens life && ! listens gate; } || echo held`),
	}}
}

// ForServices returns commands that can start services. Their containers are new at each
// start, and an old image has no script for them. So that is borrowed from the running box,
// in which output runs a command.
func (c Commands) ForServices(output func(command []string) ([]byte, error)) (Commands, error) {
	if c.replaced == nil {
		return c, nil
	}
	script, err := output([]string{"/bin/cat", legacyServices})
	if err != nil {
		return c, err
	}
	// A box must not choose what runs beside the services' data.
	if fmt.Sprintf("%x", sha256.Sum256(script)) != legacyServicesSHA256 {
		return c, errors.New("the sandbox's " + legacyServices + " is not the one that it was created with; destroy the sandbox and create it again")
	}
	c = Legacy()
	for _, name := range []string{"serve", "keep"} {
		c.replaced[name] = []string{"/usr/bin/python3", "-IS", "-c", string(script), name}
	}
	return c, nil
}

// LegacyCommand removes what those releases put before the user's command.
func LegacyCommand(command []string) []string {
	command = command[min(1, len(command)):]
	if len(command) > 4 && command[0] == "/bin/sh" && strings.Contains(command[2], "/await-relay") {
		return command[4:]
	}
	return command
}
