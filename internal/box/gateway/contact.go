package gateway

import "boxbuild/internal/provider"

// The verdicts on a connection.
const (
	Allowed = "allowed"
	Refused = "refused"
	Failed  = "failed"
)

// A Contact is one connection or plain request from the box to a host.
type Contact struct {
	// Target is HOST:PORT, or "" for a request that named none.
	Target  string
	Verdict string
	Tokens  provider.Tokens
}

// connected tells of a connection at its start. Its line in the log waits for its end,
// which a gateway that is killed never sees.
func (j *journal) connected(e *entry) {
	if e.connected = true; j.contact != nil {
		j.contact(Contact{Target: e.Target, Verdict: Allowed})
	}
}

// tell takes an entry that has its verdict.
func (j *journal) tell(e *entry) {
	outward := e.Kind == kindHTTP || e.Kind == kindTunnel || e.Kind == kindTCP || e.Kind == kindProvider
	if j.contact == nil || !outward || e.connected && e.Verdict != Refused {
		return
	}
	c := Contact{Target: e.Target, Verdict: e.Verdict}
	if c.Verdict == Failed && (e.Status != 0 || e.Sent > 0) {
		// It broke off later, so the host may have got the box's data.
		c.Verdict = Allowed
	}
	if e.Tokens != nil {
		c.Tokens = *e.Tokens
	}
	j.contact(c)
}
