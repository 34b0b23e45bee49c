// Command bench times boxbuild beside a Dockerfile with the same contents, and
// beside the docker commands that it stands in for. It needs root on Linux, and
// works on daemons of its own, so that "cold" costs nobody their caches.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	rounds, repeats int
	only, json      string
	// The bumps that are timed. They must differ from the pins.
	pytest, opencode, aptPackage string
	// work is set for the second half of the program, inside its namespaces.
	work string
}

var groups = []struct {
	name    string
	measure func(*lab)
}{
	{"build", (*lab).builds},
	{"run", (*lab).runs},
	{"sandbox", (*lab).sandboxes},
	{"pins", (*lab).pins},
	{"scale", (*lab).scale},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var names []string
	for _, group := range groups {
		names = append(names, group.name)
	}
	var o options
	flag.IntVar(&o.rounds, "rounds", 3, "samples of each build")
	flag.IntVar(&o.repeats, "repeats", 48, "samples of each quick command")
	flag.StringVar(&o.only, "only", strings.Join(names, ","), "the groups to measure")
	flag.StringVar(&o.json, "json", "bin/bench.json", "where to write the JSON")
	flag.StringVar(&o.pytest, "pytest", "9.1.0", "the version that the devtools bump moves pytest to")
	flag.StringVar(&o.opencode, "opencode", "1.18.33", "the version that the opencode bump moves to")
	flag.StringVar(&o.aptPackage, "apt", "tree", "the apt package that is added")
	flag.StringVar(&o.work, "work", "", "internal")
	flag.Parse()
	for name := range strings.SplitSeq(o.only, ",") {
		if !slices.Contains(names, name) {
			log.Fatalf("-only takes some of %s", strings.Join(names, ", "))
		}
	}
	if o.rounds < 1 || o.repeats < 1 {
		log.Fatal("-rounds and -repeats must be at least 1")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(&lab{ctx: ctx, options: o}); err != nil {
		log.Fatal(err)
	}
}

// failure is what must panics with. No figure is worth having after one, so it
// unwinds the whole benchmark, through its deferred clean-up.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func run(l *lab) (err error) {
	defer func() {
		recovered := recover()
		if failed, ok := recovered.(failure); ok {
			err = failed.error
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	if os.Geteuid() != 0 {
		return fmt.Errorf("the benchmark starts daemons of its own, which needs root")
	}
	if l.work == "" {
		l.isolate()
		return nil
	}
	l.start()
	for _, group := range groups {
		if slices.Contains(strings.Split(l.only, ","), group.name) {
			group.measure(l)
		}
	}
	l.report()
	return nil
}
