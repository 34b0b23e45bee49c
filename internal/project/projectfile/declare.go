package projectfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// A list is a key of [packages].
type list struct {
	name    string
	declare func(d *pins.Declaration, spec string) (name string, err error)
}

func lists() (found []list) {
	for _, k := range all.Kinds {
		if k.Declare != nil {
			found = append(found, list{string(k.Name), k.Declare})
		}
	}
	return append(found, list{"apt-components", func(d *pins.Declaration, component string) (string, error) {
		d.AptComponents = append(d.AptComponents, component)
		return component, nil
	}})
}

// Lists returns the keys of [packages].
func Lists() (names []string) {
	for _, l := range lists() {
		names = append(names, l.name)
	}
	return names
}

func listNamed(name string) (list, bool) {
	if i := slices.Index(Lists(), name); i >= 0 {
		return lists()[i], true
	}
	return list{}, false
}

// nameOf is the package that an entry of the list names, without its version.
func (l list) nameOf(spec string) (string, error) {
	scratch := pins.Declared()
	return l.declare(&scratch, spec)
}

// Box is the name of the project's one box, which is that of its base.
func (p *Project) Box() string { return cmp.Or(p.Base, pins.DefaultBox) }

// declare lays the file over the stock part of a declaration.
func (p *Project) declare(stock pins.Declaration) (pins.Declaration, error) {
	system, found := stock.Boxes[p.Box()]
	if !found {
		bases := slices.Sorted(maps.Keys(pins.Declared().Boxes))
		return stock, p.At(Key{"base"}, fmt.Errorf("there is no base %.80q; choose %s", p.Base, strings.Join(bases, " or ")))
	}
	d := stockPart(stock)
	d.Boxes, d.Env = map[string]pins.Distribution{p.Box(): system}, p.Env
	if p.Harness != string(pins.HarnessPinned) {
		d.HarnessSource = p.Harness
	}
	d.Files = p.FileSources()
	for _, l := range lists() {
		specs := map[string]string{}
		for _, spec := range p.Packages[l.name] {
			name, err := l.declare(&d, spec)
			if first, twice := specs[name]; err == nil && twice && first != spec {
				err = fmt.Errorf("%q and %q are the same package; keep one", first, spec)
			}
			specs[name] = spec
			if err != nil {
				return d, p.At(Key{"packages", l.name, spec}, err)
			}
		}
	}
	if err := p.Agent.declare(&d); err != nil {
		return d, p.At(Key{"agent"}, err)
	}
	p.declareServices(&d)
	return d.Canonical(), nil
}

// FileSources is [files], as a declaration has it.
func (p *Project) FileSources() map[string]pins.FileSource {
	sources := map[string]pins.FileSource{}
	for dest, entry := range p.Files {
		sources[dest] = pins.FileSource(entry)
	}
	return sources
}

// declare adds the agent, and the package of one that boxbuild does not know.
func (e AgentEntry) declare(d *pins.Declaration) error {
	d.Agent = pins.Agent{Name: e.Name, Command: e.Command, State: e.State}
	if e.Command == "" && (e.Package != "" || len(e.State) > 0) {
		return errors.New("an agent with a package or state folders needs a command")
	}
	if _, _, err := agent.Choice(d.Agent).Find(); err != nil || e.Package == "" {
		return err
	}
	name, spec, _ := strings.Cut(e.Package, ":")
	l, listed := listNamed(name)
	if !listed {
		return fmt.Errorf("the agent's package %.80q must be KIND:NAME, such as npm:NAME or python:NAME", e.Package)
	}
	_, err := l.declare(d, spec)
	return err
}

// stockPart leaves out all that a file has added.
func stockPart(d pins.Declaration) pins.Declaration {
	stock := pins.Declaration{
		Opencode: d.Opencode, Harness: d.Harness, HarnessRepository: d.HarnessRepository,
		Apt: map[pins.Stage][]pins.AptPackage{}, Devtools: d.Devtools, UV: d.UV, Stacks: d.Stacks,
	}
	for stage := range pins.Declared().Apt {
		stock.Apt[stage] = d.Apt[stage]
	}
	return stock.Canonical()
}

// Blame gives an error of resolving the line of the entry that caused it.
func (p *Project) Blame(err error) error {
	pin, blamed := errors.AsType[*kind.PinError](err)
	if !blamed {
		return err
	}
	if l, listed := listNamed(string(pin.Kind)); listed {
		for _, spec := range p.Packages[l.name] {
			if name, _ := l.nameOf(spec); name == pin.Pin {
				return p.At(Key{"packages", l.name, spec}, err)
			}
		}
	}
	if key := p.serviceKey(pin.Kind, pin.Pin); key != nil {
		return p.At(key, err)
	}
	if pin.Kind == pins.KindEnv {
		return p.At(Key{"env", pin.Pin}, err)
	}
	if pin.Kind == pins.KindAgent || strings.HasPrefix(p.Agent.Package, string(pin.Kind)+":") {
		return p.At(Key{"agent"}, err)
	}
	if _, found := p.Files[pin.Pin]; found {
		return p.At(Key{"files", pin.Pin}, err)
	}
	return p.At(Key{string(pin.Kind)}, err)
}
