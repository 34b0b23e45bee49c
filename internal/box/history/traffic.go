package history

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"boxbuild/internal/fault"
)

const (
	// OtherHosts stands for the hosts that an entry does not name.
	OtherHosts = "(others)"
	// maxHosts applies separately to the hosts that were reached and to the rest, so that a box cannot
	// hide a host behind a flood of refusals.
	maxHosts = 200
	// countDelay is how long repeated contacts wait to be written, and so what a kill can lose. The first contact with a host, and
	// tokens, are written at once.
	countDelay = time.Second
)

// addHost adds to a list of bounded length, and reports whether the host is new, or reached or refused for the first time.
func addHost(hosts []Host, h Host) (_ []Host, first bool) {
	find := func(name string) int {
		return slices.IndexFunc(hosts, func(known Host) bool { return known.Host == name })
	}
	i := find(h.Host)
	if i < 0 {
		sameGroup := 0
		for _, known := range hosts {
			if known.Host != OtherHosts && (known.Reached > 0) == (h.Reached > 0) {
				sameGroup++
			}
		}
		if sameGroup >= maxHosts || len(hosts) > 2*maxHosts || h.Host == "" {
			h.Host = OtherHosts
			i = find(OtherHosts)
		}
	}
	if i < 0 {
		return append(hosts, h), true
	}
	known := &hosts[i]
	first = known.Reached == 0 && h.Reached > 0 || known.Refused == 0 && h.Refused > 0
	known.Reached, known.Refused, known.Failed = known.Reached+h.Reached, known.Refused+h.Refused, known.Failed+h.Failed
	return hosts, first
}

// A Tally adds what a gateway sees to its box's current entry. It is safe for concurrent use.
type Tally struct {
	store Store
	box   string
	log   string

	mu sync.Mutex
	id string
	// seen are the hosts of that entry, and hosts and tokens what it does not have yet.
	seen, hosts []Host
	tokens      Tokens
	timer       *time.Timer
	err         error
}

// Tally returns one for a box whose gateway writes to the file log, which may be "". Close it.
func (s Store) Tally(box, log string) *Tally { return &Tally{store: s, box: box, log: log} }

// Add counts one contact with a host.
func (t *Tally) Add(h Host, tokens Tokens) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A connection that closes after its box has ended belongs to the last entry.
	if id := cmp.Or(t.store.CurrentID(t.box), t.id); id != t.id {
		t.flush()
		t.id, t.seen, t.hosts, t.tokens = id, nil, nil, Tokens{}
	}
	var first bool
	t.seen, first = addHost(t.seen, h)
	t.hosts, _ = addHost(t.hosts, h)
	t.tokens = t.tokens.Plus(tokens)
	if first || tokens != (Tokens{}) {
		t.flush()
	} else if t.timer == nil {
		t.timer = time.AfterFunc(countDelay, func() { _ = t.Close() })
	}
}

// flush keeps what it cannot write for the next try.
func (t *Tally) flush() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	if t.id == "" || len(t.hosts) == 0 {
		return
	}
	t.err = t.store.Update(t.id, func(e *Entry) {
		e.GatewayLog = cmp.Or(t.log, e.GatewayLog)
		// In an open network the gateway sees only the provider, which would look like the complete list.
		if e.Hosts != nil {
			for _, h := range t.hosts {
				e.Hosts, _ = addHost(e.Hosts, h)
			}
		}
		if e.Tokens != nil {
			*e.Tokens = e.Tokens.Plus(t.tokens)
		}
	})
	if t.err == nil || errors.Is(t.err, fault.ErrNotFound) {
		t.hosts, t.tokens, t.err = nil, Tokens{}, nil
	}
}

// Close writes what is left. An error means that the entry lacks some of it.
func (t *Tally) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	return t.err
}
