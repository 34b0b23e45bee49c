package main

import (
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// ours is the name under which boxbuild's samples go.
const ours = "boxbuild"

// row is one piece of work, with the samples of everyone who did it.
type row struct {
	Work    string             `json:"work"`
	Unit    string             `json:"unit"`
	Results map[string]*result `json:"results"`
	Targets []target           `json:"targets"`
	Error   string             `json:"error,omitempty"`
	// Docker28 is the same work on the builder inside that engine.
	Docker28 *row `json:"docker28,omitempty"`
}

type result struct {
	Samples []float64 `json:"samples"`
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
}

// target bounds boxbuild's median by Factor × Peer's median + Plus.
type target struct {
	Peer    string  `json:"peer,omitempty"`
	Factor  float64 `json:"factor,omitempty"`
	Plus    float64 `json:"plus,omitempty"`
	AtLeast bool    `json:"atLeast,omitempty"`
	Met     bool    `json:"met"`
}

func times(factor float64, peer string) target { return target{Peer: peer, Factor: factor} }
func under(bound float64) target               { return target{Plus: bound} }

func newRow(work, unit string, targets ...target) *row {
	return &row{Work: work, Unit: unit, Results: map[string]*result{}, Targets: slices.Clone(targets)}
}

func (l *lab) row(work, unit string, targets ...target) *row {
	r := newRow(work, unit, targets...)
	l.rows = append(l.rows, r)
	return r
}

// try runs work, and records a failure in this row only.
func (r *row) try(work func()) {
	if err := attempt(work); err != nil {
		r.fail(err)
	}
}

func (r *row) fail(err error) {
	r.Error = err.Error()
	log.Printf("%s failed: %v", r.Work, err)
}

func (r *row) failed() bool { return r != nil && (r.Error != "" || r.Docker28.failed()) }

func (r *row) add(who string, sample float64) {
	if r.Results[who] == nil {
		r.Results[who] = &result{}
	}
	s := r.Results[who]
	s.Samples = append(s.Samples, sample)
	sorted := slices.Sorted(slices.Values(s.Samples))
	n := len(sorted)
	s.Min, s.Median, s.Max = sorted[0], (sorted[(n-1)/2]+sorted[n/2])/2, sorted[n-1]
}

// time takes one sample. It first flushes earlier work's pending writes.
func (r *row) time(who string, work func()) {
	syscall.Sync()
	start := time.Now()
	work()
	seconds := time.Since(start).Seconds()
	r.add(who, seconds)
	if seconds > 3 {
		log.Printf("%s, %s: %.1f s", r.Work, who, seconds)
	}
}

// candidate is one side of a comparison.
type candidate struct {
	name string
	work func()
	// undo, if set, follows each sample and is not timed.
	undo func()
}

// race is for quick commands, which get a warm-up.
func (l *lab) race(r *row, candidates ...candidate) {
	r.try(func() {
		newRow(r.Work+" (warm-up)", r.Unit).interleave(1, candidates...)
		r.interleave(l.repeats, candidates...)
	})
}

// interleave times each candidate once a round.
func (r *row) interleave(rounds int, candidates ...candidate) {
	for round := range rounds {
		for _, e := range rotated(candidates, round) {
			r.time(e.name, e.work)
			if e.undo != nil {
				e.undo()
			}
		}
	}
}

// rotated starts each round with a different element. Every other cycle goes backwards,
// so that none always follows the same one and pays for its clean-up.
func rotated[T any](all []T, round int) []T {
	first := round % len(all)
	order := slices.Concat(all[first:], all[:first])
	if round/len(all)%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

func (l *lab) candidate(name, program string, args ...string) candidate {
	return candidate{name: name, work: func() { l.output(program, args...) }}
}

// concurrently runs count commands side by side, which must all succeed.
func concurrently(count int, command func(name string) *exec.Cmd) {
	var all errgroup.Group
	for i := range count {
		all.Go(func() error { return attempt(func() { output(command("many-" + strconv.Itoa(i))) }) })
	}
	check(all.Wait())
}

// withPeakMemory has GNU time note a command's peak memory, and returns a function
// that reads it, in MB. A child's own usage would not do: Linux carries this
// program's peak over into it.
func (l *lab) withPeakMemory(cmd *exec.Cmd) func() float64 {
	file := l.path("peak")
	cmd.Path = must(exec.LookPath("time"))
	cmd.Args = append([]string{"time", "--quiet", "--format", "%M", "--output", file}, cmd.Args...)
	return func() float64 {
		return must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile(file)))), 64)) * 1024 / 1e6
	}
}
