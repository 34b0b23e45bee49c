package allow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/text"
)

// The box chooses what is refused, so all of it is bounded.
const (
	maxRefusals = 100
	maxText     = 500
	maxFixes    = 4
)

// UnknownPort ends an entry for a name that was only looked up.
const UnknownPort = ":PORT"

// Refusal is documented as runtime.Refusal.
type Refusal struct {
	Target string    `json:"target"`
	Reason string    `json:"reason"`
	Allow  []string  `json:"allow"`
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
}

func refusalOf(c gateway.Contact) Refusal {
	plain := func(s string) string { return text.Clean(fmt.Sprintf("%.*s", maxText, s)) }
	r := Refusal{Target: plain(c.Target), Reason: plain(c.Reason), Allow: []string{}, Count: 1, Last: time.Now().UTC()}
	// An entry that was cut or cleaned would allow something else.
	if len(c.Allow) <= maxFixes && !slices.ContainsFunc(c.Allow, func(entry string) bool { return plain(entry) != entry }) {
		r.Allow = append(r.Allow, c.Allow...)
	}
	return r
}

// Merge counts r with a refusal that has the same fix, or with no fix the same cause, and puts that last.
func Merge(all []Refusal, r Refusal) []Refusal {
	i := slices.IndexFunc(all, func(known Refusal) bool {
		return slices.Equal(known.Allow, r.Allow) && (len(r.Allow) > 0 || known.Target == r.Target && known.Reason == r.Reason)
	})
	if i >= 0 {
		r.Count += all[i].Count
		if all[i].Last.After(r.Last) {
			r.Last = all[i].Last
		}
		all = slices.Delete(all, i, i+1)
	}
	return append(all, r)
}

// fixedBy reports whether allowed has all the entries that r asks for.
func (r Refusal) fixedBy(allowed []string) bool {
	return len(r.Allow) > 0 && !slices.ContainsFunc(r.Allow, func(wanted string) bool {
		host, anyPort := strings.CutSuffix(wanted, UnknownPort)
		return !slices.ContainsFunc(allowed, func(entry string) bool {
			return entry == wanted || anyPort && (entry == host || strings.HasPrefix(entry, host+":"))
		})
	})
}
