package gateway

import (
	"encoding/json"
	"errors"

	"boxbuild/internal/provider"
)

// The verdicts on a connection.
const (
	Allowed = "allowed"
	Refused = "refused"
	Failed  = "failed"
)

// A Contact is one connection or plain request from the box to a host.
type Contact struct {
	// Target is HOST:PORT, HOST for a lookup, or "" for a request that named none.
	Target  string
	Verdict string
	// Reason says why it was refused, and Allow has the entries that would have admitted it, if any
	// would. One ends in ":PORT" if only a lookup of its name was seen.
	Reason string
	Allow  []string
	Tokens provider.Tokens
}

// connected reports a connection when it starts. Its log line is written only when it
// ends, which a killed gateway never sees.
func (j *journal) connected(e *entry) {
	e.connected = true
	if j.contact != nil {
		j.contact(Contact{Target: e.Target, Verdict: Allowed})
	}
}

// reportContact passes an entry that has its verdict to Config.Contact.
func (j *journal) reportContact(e *entry) {
	outbound := e.Kind == kindHTTP || e.Kind == kindTunnel || e.Kind == kindTCP || e.Kind == kindName || e.Kind == kindProvider
	if j.contact == nil || !outbound || e.connected && e.Verdict != Refused {
		return
	}
	c := Contact{Target: e.Target, Verdict: e.Verdict}
	if c.Verdict == Failed && (e.Status != 0 || e.Sent > 0) {
		// It failed after connecting, so the host may have received the box's data.
		c.Verdict = Allowed
	}
	if refused, ok := errors.AsType[*refusal](e.err); ok {
		c.Reason, c.Allow = e.Reason, refused.allow
	}
	if e.Tokens != nil {
		c.Tokens = *e.Tokens
	}
	j.contact(c)
}

// ReadContact calls contact for a line of the log, if Config.Contact would have got one. It has no Reason or Allow.
func ReadContact(line []byte, contact func(Contact)) {
	var e entry
	if json.Unmarshal(line, &e) == nil && e.Version == logVersion {
		(&journal{contact: contact}).reportContact(&e)
	}
}
