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
	// keeperNeed ends a box to which no keeper comes.
	keeperNeed = keeperFile + "=120"
)

// awaitKeeper is a script's first lines, which give it the user's variables.
func awaitKeeper() string {
	return fmt.Sprintf("%s || exit\n. %s\n", text.ShellJoin(verb("gate", keeperNeed)), variablesFile)
}

// EditorEntrypoint is the script that runs its arguments once the keeper has come.
func EditorEntrypoint() string { return awaitKeeper() + "exec \"$@\"\n" }

// EditorProfile is the script that gives a login shell what the entrypoint gives a run's command. It waits
// for the keeper too, since that shell goes on to startup files that an earlier box may have written.
func EditorProfile() string {
	return fmt.Sprintf(`if [ -z "${BOXBUILD_ENTERED-}" ]; then
%sexport BOXBUILD_ENTERED=1 %s=
eval "$(%s /bin/sh -c 'export -p')"
fi
`, awaitKeeper(), contract.EnvForwardPorts, contract.Entrypoint)
}

// EditorStart is the script that an editor waits for. It runs the commands in turn, once the box has its
// keeper and, if it has a gateway, that too.
func EditorStart(hasGateway bool, commands ...[]string) string {
	needs := strings.TrimSpace(keeperNeed + " " + Gate{Relay: hasGateway}.needs())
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
