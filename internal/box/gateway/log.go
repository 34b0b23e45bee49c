package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"boxbuild/internal/agent"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

// The kinds of connection in the log.
const (
	kindHTTP      = "http"
	kindTunnel    = "tunnel"
	kindTCP       = "tcp"
	kindName      = "name"
	kindProvider  = "provider"
	kindAgent     = "ssh-agent"
	kindPublished = "published"
	kindRelay     = "relay"
)

const (
	logVersion = 1
	maxReason  = 500
	// maxSummary bounds both the lines of the summary and the memory behind it.
	maxSummary = 20
)

// entry is a line of the log. It has no path and no header, which often hold tokens.
type entry struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Target  string    `json:"target,omitempty"`
	Verdict string    `json:"verdict"`
	Reason  string    `json:"reason,omitempty"`
	Flag    string    `json:"flag,omitempty"`
	Status  int       `json:"status,omitempty"`
	// Sent and Received count bytes from and to the box.
	Sent     int64            `json:"sent"`
	Received int64            `json:"received"`
	Millis   int64            `json:"ms"`
	Tokens   *provider.Tokens `json:"tokens,omitempty"`

	sent, received atomic.Int64
	err            error
	// connected means that the connection has been reported to Config.Contact.
	connected bool
	// silent means that it gets no line.
	silent bool
}

func newEntry(kind string) *entry { return &entry{Version: logVersion, Time: time.Now(), Kind: kind} }

// journal writes the log and keeps count of the refusals.
type journal struct {
	mu       sync.Mutex
	out      io.Writer
	contact  func(Contact)
	namer    fault.Namer
	refusals int
	// causes counts the refusals by their line in the summary.
	causes   map[string]int
	warnings []string
}

func shorten(s string) string { return text.Clean(fmt.Sprintf("%.*s", maxReason, s)) }

// refuseName records a refused lookup.
func (j *journal) refuseName(name string, err error) {
	e := newEntry(kindName)
	e.Target, e.err = name, err
	j.record(e)
}

func (j *journal) record(e *entry) {
	if e.silent {
		return
	}
	e.Millis, e.Time = time.Since(e.Time).Milliseconds(), e.Time.UTC()
	e.Sent, e.Received = e.sent.Load(), e.received.Load()
	e.Verdict = Allowed
	refused, isRefusal := errors.AsType[*refusal](e.err)
	if isRefusal {
		e.Verdict, e.Reason, e.Flag = Refused, shorten(j.namer.Message(refused.reason)), shorten(refused.logged())
	} else if e.err != nil {
		e.Verdict, e.Reason = Failed, shorten(j.namer.Error(e.err))
	}
	j.reportContact(e)
	line, err := json.Marshal(e)

	j.mu.Lock()
	if err == nil {
		_, err = j.out.Write(append(line, '\n'))
	}
	if isRefusal {
		cause := e.Reason
		if e.Flag != "" {
			cause += " (" + shorten(refused.settings(j.namer)) + ")"
		}
		j.refusals++
		if j.causes[cause] > 0 || len(j.causes) < maxSummary {
			j.causes[cause]++
		}
	}
	j.mu.Unlock()
	if e.Kind == kindProvider && e.Status == http.StatusUpgradeRequired {
		j.warn(j.namer.Sprintf("the model provider no longer serves this version of %s (it answered 426); %s", agent.Default.Name, UpgradeFix))
	}
	if err != nil {
		j.warn("the connection log is incomplete: " + err.Error())
	}
}

func (j *journal) warn(warning string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	warning = shorten(warning)
	if len(j.warnings) < maxSummary && !slices.Contains(j.warnings, warning) {
		j.warnings = append(j.warnings, warning)
	}
}

// Summary lists, in lines that are safe for a terminal, what was refused and which
// setting would allow it. It is empty if all went well.
func (g *Gateway) Summary() string {
	j := g.log
	j.mu.Lock()
	defer j.mu.Unlock()
	var lines []string
	if j.refusals > 0 {
		lines = append(lines, "the gateway refused:")
	}
	rest := j.refusals
	for _, cause := range slices.SortedFunc(maps.Keys(j.causes), func(a, b string) int {
		return cmp.Or(j.causes[b]-j.causes[a], strings.Compare(a, b))
	}) {
		lines = append(lines, fmt.Sprintf("%5dx %s", j.causes[cause], cause))
		rest -= j.causes[cause]
	}
	if rest > 0 {
		lines = append(lines, fmt.Sprintf("%5dx others", rest))
	}
	return strings.Join(append(lines, j.warnings...), "\n")
}
