package apt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/pins"
)

// maxAttempts bounds the search, which is NP-complete in general. A real box
// takes one attempt for each of its few hundred packages.
const maxAttempts = 200_000

type goalKind int

const (
	// meetDependency is met by any package that is or provides an alternative.
	meetDependency goalKind = iota
	// choosePackage takes the package of this very name, and leaves its
	// dependencies to a later followPackage.
	choosePackage
	followPackage
)

type goal struct {
	kind  goalKind
	stage pins.Stage
	need  choice
	// of is the package that has this dependency, or nil for a request.
	of *pick
}

// An agenda is an immutable list of goals, so going back to one costs nothing.
type agenda struct {
	goal goal
	rest *agenda
}

// A pick is a chosen package and the goal that it was chosen for.
type pick struct {
	pkg *pkg
	*relations
	goal goal
}

// A deadEnd is a goal that cannot be met while the picks to blame stand.
type deadEnd struct {
	blame  map[*pick]bool
	reason string
	// request is the named package that reason starts from.
	request string
}

func (d *deadEnd) Error() string { return d.reason }

// solver searches depth first, as apt does. From a dead end it jumps back to
// the latest pick that is to blame, past the hundreds that are not.
type solver struct {
	*universe
	chosen map[string]*pick
	// offering and banning index the picks by the names that they mention.
	offering, banning map[string][]*pick
	attempts          int
}

func solve(u *universe, goals []goal) (map[string]*pick, error) {
	s := &solver{universe: u, chosen: map[string]*pick{}, offering: map[string][]*pick{}, banning: map[string][]*pick{}}
	var todo *agenda
	for _, g := range slices.Backward(goals) {
		todo = &agenda{g, todo}
	}
	if err := s.run(todo); err != nil {
		err = fmt.Errorf("the apt packages cannot be installed from %s for %s: %w", u.ix.title, u.ix.arch, err)
		if end, ok := errors.AsType[*deadEnd](err); ok {
			err = blame(end.request, err)
		}
		return nil, err
	}
	return s.chosen, nil
}

func (s *solver) run(todo *agenda) error {
	for todo != nil {
		g := todo.goal
		todo = todo.rest
		switch {
		case g.kind == followPackage:
			todo = s.chosen[g.need[0].name].follow(g.stage, todo)
		case !s.met(g):
			return s.branch(g, todo)
		}
	}
	return nil
}

func (p *pick) follow(stage pins.Stage, todo *agenda) *agenda {
	for _, need := range slices.Backward(p.needs) {
		todo = &agenda{goal{stage: stage, need: need, of: p}, todo}
	}
	return todo
}

func (s *solver) met(g goal) bool {
	if g.kind == choosePackage {
		return s.chosen[g.need[0].name] != nil
	}
	return slices.ContainsFunc(g.need, func(want relation) bool {
		return slices.ContainsFunc(s.offering[want.name], func(p *pick) bool { return p.meets(want) })
	})
}

// branch tries each candidate for g, and the rest of the agenda after it.
func (s *solver) branch(g goal, rest *agenda) (err error) {
	candidates := s.versions(g.need[0].name)
	if g.kind == meetDependency {
		if candidates, err = s.candidates(g.need); err != nil {
			return err
		}
	}
	failure := &deadEnd{blame: map[*pick]bool{g.of: true}}
	// The best candidate's failure is the one that a reader wants explained.
	explain := func(request, reason string) {
		if failure.reason == "" {
			failure.request, failure.reason = request, reason
		}
	}
	for _, candidate := range candidates {
		s.attempts++
		if s.attempts > maxAttempts {
			return fmt.Errorf("no solution after %d attempts: name the alternatives that you want", maxAttempts)
		}
		p := &pick{pkg: candidate, goal: g}
		if p.relations, err = s.relations(candidate); err != nil {
			return err
		}
		if rival, why := s.obstacle(p); rival != nil {
			failure.blame[rival] = true
			explain(g.request(), fmt.Sprintf("%s, but %s (%s)", g, why, rival.goal))
			continue
		}
		todo := rest
		if g.kind == meetDependency {
			todo = p.follow(g.stage, rest)
		}
		s.add(p)
		if err = s.run(todo); err == nil {
			return nil
		}
		s.remove(p)
		var below *deadEnd
		if !errors.As(err, &below) || !below.blame[p] {
			return err
		}
		maps.Copy(failure.blame, below.blame)
		delete(failure.blame, p)
		explain(below.request, below.reason)
	}
	explain(g.request(), fmt.Sprintf("%s, %s", g, s.absence(g.need)))
	return failure
}

// obstacle finds a pick that cannot be installed beside p.
func (s *solver) obstacle(p *pick) (*pick, string) {
	if other := s.chosen[p.pkg.name]; other != nil {
		return other, fmt.Sprintf("%s is chosen", other.pkg)
	}
	for _, ban := range p.bans {
		for _, other := range s.offering[ban.name] {
			if other.meets(ban) {
				return other, fmt.Sprintf("%s conflicts with %s", p.pkg, other.pkg)
			}
		}
	}
	for _, offer := range p.offers {
		for _, other := range s.banning[offer.name] {
			if slices.ContainsFunc(other.bans, p.meets) {
				return other, fmt.Sprintf("%s conflicts with %s", p.pkg, other.pkg)
			}
		}
	}
	return nil, ""
}

func (s *solver) add(p *pick) {
	s.chosen[p.pkg.name] = p
	for _, offer := range p.offers {
		s.offering[offer.name] = append(s.offering[offer.name], p)
	}
	for _, ban := range p.bans {
		s.banning[ban.name] = append(s.banning[ban.name], p)
	}
}

// remove takes back the latest pick.
func (s *solver) remove(p *pick) {
	delete(s.chosen, p.pkg.name)
	for _, offer := range p.offers {
		s.offering[offer.name] = s.offering[offer.name][:len(s.offering[offer.name])-1]
	}
	for _, ban := range p.bans {
		s.banning[ban.name] = s.banning[ban.name][:len(s.banning[ban.name])-1]
	}
}

// absence says what there is in place of a dependency that nothing meets.
func (s *solver) absence(need choice) string {
	for _, want := range need {
		if versions := s.versions(want.name); len(versions) > 0 {
			return fmt.Sprintf("but there is only %s", versions[0])
		}
	}
	return "which no package is or provides"
}

// request is the named package that led to a goal.
func (g goal) request() string {
	for g.of != nil {
		g = g.of.goal
	}
	return g.need[0].name
}

// String traces a goal from the request that led to it: "a needs b needs c (>= 2)".
func (g goal) String() string {
	if g.of == nil {
		return g.need.String() + " is wanted"
	}
	chain := []string{g.need.String()}
	for p := g.of; p != nil; p = p.goal.of {
		chain = append(chain, p.pkg.name)
	}
	slices.Reverse(chain)
	return strings.Join(chain, " needs ")
}
