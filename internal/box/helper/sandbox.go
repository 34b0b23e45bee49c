package helper

// Sandbox is a sandbox's main process. It runs the command that follows, and with none
// only keeps the box alive. As the first process it also does an init's work: it reaps
// orphans, and passes a stop on to all that runs.
func Sandbox() []string { return verb("sandbox") }

// AfterRelay holds the command that follows until the relay listens, however long that
// takes. It comes after [Sandbox], which takes execs before any gateway serves it.
func AfterRelay() []string { return verb("gate", relayFile+"=") }

// AwaitStart ends once a sandbox has passed its [Gate], and takes commands.
func (c Commands) AwaitStart() []string { return c.verb("await-start") }

// Held asks whether a sandbox has yet to pass its [Gate].
func (c Commands) Held() []string { return c.verb("held") }

// IsHeld reads the output of [Commands.Held].
func IsHeld(stdout []byte) bool { return string(stdout) == "held\n" }
