package helper

import (
	"fmt"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/text"
)

// An editor starts its commands without the image's entrypoint. It takes their environment from a login shell instead.

const (
	// variablesFile has the user's variables. It is in memory, so no disk ever has their values.
	variablesFile = "/tmp/.boxbuild-variables"
	// keeperFile exists once the keeper of an editor's box has covered its files, and taken its checkpoint.
	keeperFile = "/tmp/.boxbuild-keeper"
	// A box that has no keeper ends after this many seconds.
	keeperTimeout = "120"
	// An editor gives its login shell ten seconds.
	profileTimeout = "7"
)

// EditorEntrypoint is the script that runs its arguments once the keeper has come, with the user's variables.
func EditorEntrypoint() string {
	return fmt.Sprintf("%s || exit\n. %s\nexec \"$@\"\n", text.ShellJoin(verb("gate", keeperFile+"="+keeperTimeout)), variablesFile)
}

// EditorProfile is the script that gives a login shell what the entrypoint gives a run's command.
func EditorProfile() string {
	return fmt.Sprintf(`if [ -z "${BOXBUILD_ENTERED-}" ]; then
	if /usr/bin/timeout %s %s; then
		. %s
		export BOXBUILD_ENTERED=1
	else
		echo "boxbuild: nothing guards this box yet, and it lacks your variables; it needs an editor to start it" >&2
	fi
	export %s=
	eval "$(%s /bin/sh -c 'export -p')"
fi
`, profileTimeout, text.ShellJoin(verb("await-open", variablesFile)), variablesFile, contract.EnvForwardPorts, contract.Entrypoint)
}

// EditorStart is the script that an editor waits for. It runs the commands in turn, once the box has its
// keeper and, if it has a gateway, that too.
func EditorStart(hasGateway bool, commands ...[]string) string {
	needs := strings.TrimSpace(keeperFile + "=" + keeperTimeout + " " + Gate{Relay: hasGateway}.needs())
	const hint = `echo "boxbuild: the next start says why, or else the log of the container 'gateway' does" >&2`
	script := fmt.Sprintf("%s || { %s; exit 125; }\n. %s\n", text.ShellJoin(verb("gate", needs)), hint, contract.EditorProfile)
	for _, command := range commands {
		script += text.ShellJoin(command) + " || exit\n"
	}
	return script
}

var shellVariable = text.Regexp(`^[A-Za-z_]\w*$`)

// TakeVariables returns a command, and the input with which it keeps env for the scripts above. As
// in a run, whose entrypoint is a shell too, a name that no shell can have is left out.
func TakeVariables(env []string) (command []string, input string) {
	var script strings.Builder
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); shellVariable().MatchString(name) {
			fmt.Fprintf(&script, "export %s=%s\n", name, text.ShellQuote(value))
		}
	}
	return Shell(`umask 077 && /bin/cat >"$1.new" && /bin/mv "$1.new" "$1"`, variablesFile), script.String()
}

// OpenForKeeper lets an editor's box begin.
func OpenForKeeper() []string { return verb("open", keeperFile) }

// EndWithInput ends the box when its own input ends, as that does when the keeper is killed.
func EndWithInput() []string {
	return Shell(`read -r _; echo "boxbuild: the box ends, since its keeper on the host has" >/proc/1/fd/2; kill -s KILL -- -1`)
}
