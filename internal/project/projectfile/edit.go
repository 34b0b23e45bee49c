package projectfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// An Entry is a package of one list of [packages].
type Entry struct {
	List string
	// Spec is as the list has it, and Name is that without a version.
	Spec, Name string
}

// ParseEntry reads KIND:NAME.
func ParseEntry(arg string) (Entry, error) {
	name, spec, found := strings.Cut(arg, ":")
	l, known := listNamed(name)
	switch {
	case !found || spec == "":
		return Entry{}, fmt.Errorf("%.80q is not KIND:NAME, such as apt:tree; the kinds are %s", arg, strings.Join(Lists(), ", "))
	case !known:
		return Entry{}, fmt.Errorf("%.80q is not a kind of package: choose from %s", name, strings.Join(Lists(), ", "))
	}
	name, err := l.nameOf(spec)
	return Entry{l.name, spec, name}, err
}

// find returns the index of the entry that has e's name, or -1.
func (p *Project) find(e Entry) int { return slices.IndexFunc(p.Packages[e.List], e.matcher()) }

// matcher tells the specs that have e's name.
func (e Entry) matcher() func(spec string) bool {
	l, _ := listNamed(e.List)
	return func(spec string) bool {
		name, err := l.nameOf(spec)
		return spec == e.Spec || err == nil && name == e.Name
	}
}

// Add returns the project with e in its list, in place of an entry of that name.
// Like Remove, it changes no other byte of the text, and writes nothing.
func (p *Project) Add(e Entry) (*Project, error) {
	specs, listed := p.Packages[e.List]
	if !listed {
		return p.addList(e)
	}
	i := p.find(e)
	if i >= 0 && specs[i] == e.Spec {
		return p, nil
	}
	a, err := p.array(e.List)
	if err != nil {
		return nil, err
	}
	if i < 0 {
		return p.edited(a.append(e.Spec), e.List, append(slices.Clone(specs), e.Spec))
	}
	return p.edited(a.replace(i, e.Spec), e.List, slices.Replace(slices.Clone(specs), i, i+1, e.Spec))
}

// Remove returns the project without the entries of e's name.
func (p *Project) Remove(e Entry) (*Project, error) {
	if p.find(e) < 0 {
		return nil, p.At(Key{"packages", e.List}, fmt.Errorf("there is no %s:%s to remove; the file's %s list is %.300q", e.List, e.Name, e.List, p.Packages[e.List]))
	}
	a, err := p.array(e.List)
	if err != nil {
		return nil, err
	}
	specs, named := slices.Clone(p.Packages[e.List]), e.matcher()
	for i, spec := range slices.Backward(specs) {
		if named(spec) {
			a.remove(i)
		}
	}
	return p.edited(a.text, e.List, slices.DeleteFunc(specs, named))
}

// addList tries a place for each way in which TOML can spell the table.
func (p *Project) addList(e Entry) (next *Project, err error) {
	line := e.List + " = [" + quote(e.Spec) + "]\n"
	whole := p.text
	if whole != "" && !strings.HasSuffix(whole, "\n") {
		whole += "\n"
	}
	end, found := p.offset("packages")
	if !found {
		if whole != "" && !strings.HasSuffix(whole, "\n\n") {
			whole += "\n"
		}
		return p.edited(whole+"[packages]\n"+line, e.List, []string{e.Spec})
	}
	for name := range p.Packages {
		a, err := p.array(name)
		if err != nil {
			return nil, err
		}
		end = max(end, a.end)
	}
	end += strings.Index(whole[end:], "\n") + 1
	for _, table := range []string{"", "packages."} {
		if next, err = p.edited(whole[:end]+table+line+whole[end:], e.List, []string{e.Spec}); err == nil {
			break
		}
	}
	return next, err
}

var byteOrderMark = []byte("\ufeff")

// edited returns the project with another text, if that gives the list its specs.
func (p *Project) edited(text, list string, specs []string) (*Project, error) {
	if bytes.Contains(p.Data, []byte("\r")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(p.Data, byteOrderMark) {
		text = string(byteOrderMark) + text
	}
	next, err := Parse(p.Path, []byte(text), p.LockData)
	if len(text) <= MaxSize && (err != nil || !slices.Equal(next.Packages[list], specs)) {
		return nil, p.cannotEdit(list)
	}
	return next, err
}

func (p *Project) cannotEdit(list string) error {
	return p.At(Key{"packages", list}, fmt.Errorf("cannot edit the %s list as it is written; give [packages] a line of its own, or edit the list yourself and run `boxbuild pins update`", list))
}
