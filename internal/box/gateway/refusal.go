package gateway

import (
	"errors"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// refusal is an error for a connection that the gateway denies, as opposed to a network failure.
type refusal struct {
	reason fault.Message
	// allow has the entries that would have admitted the connection, if any would.
	allow []string
	// unlisted is set when a source may yet turn out to need the destination.
	unlisted bool
}

func refusef(format string, args ...any) error {
	return &refusal{reason: fault.Messagef(format, args...)}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused
}

func (r *refusal) Error() string { return r.Text(nil) }

// Text is the error's text, with its settings named by name.
func (r *refusal) Text(name fault.Namer) string { return name.Message(r.reason) }

// settings lists those that would have admitted the connection.
func (r *refusal) settings(name fault.Namer) string {
	var settings []string
	for _, entry := range r.allow {
		settings = append(settings, name.Sprintf("%s", allowSetting.Is(text.ShellQuote(entry))))
	}
	return strings.Join(settings, " ")
}

// logged spells the settings as the log's format fixes them. It leaves out paths, which may hold tokens.
func (r *refusal) logged() string {
	var flags []string
	for _, entry := range r.allow {
		entry, _, _ = strings.Cut(entry, "/")
		flags = append(flags, "--allow "+text.ShellQuote(entry))
	}
	return strings.Join(flags, " ")
}

// explain is what a client in the box is told of an error.
func (g *Gateway) explain(err error) string {
	message := "boxbuild: " + g.log.namer.Error(err)
	if refused, ok := errors.AsType[*refusal](err); ok && len(refused.allow) > 0 {
		message += "; ask the user to run on the host"
		if c := g.policy.container; c != nil && c.FixedAllowlist {
			message += ", and then to export the box again"
		}
		message += ": " + g.allowCommand + " " + text.ShellJoin(refused.allow)
	}
	return message
}
