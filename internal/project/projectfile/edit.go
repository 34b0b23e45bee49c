package projectfile

import (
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
	key, specs, i := Key{"packages", e.List}, p.Packages[e.List], p.find(e)
	if i < 0 {
		return p.appendTo(key, e.Spec)
	} else if specs[i] == e.Spec {
		return p, nil
	}
	a, err := p.array(key)
	if err != nil {
		return nil, err
	}
	return p.edited(a.replace(i, e.Spec), key, slices.Replace(slices.Clone(specs), i, i+1, e.Spec))
}

// Remove returns the project without the entries of e's name.
func (p *Project) Remove(e Entry) (*Project, error) {
	key := Key{"packages", e.List}
	if p.find(e) < 0 {
		return nil, p.At(key, fmt.Errorf("there is no %s:%s to remove; the file's %s list is %.300q", e.List, e.Name, e.List, p.Packages[e.List]))
	}
	a, err := p.array(key)
	if err != nil {
		return nil, err
	}
	specs, named := slices.Clone(p.Packages[e.List]), e.matcher()
	for i, spec := range slices.Backward(specs) {
		if named(spec) {
			a.remove(i)
		}
	}
	return p.edited(a.text, key, slices.DeleteFunc(specs, named))
}

var allowKey = Key{"run", "allow"}

// Allow is Add for an entry of the list allow in [run].
func (p *Project) Allow(entry string) (*Project, error) {
	if slices.Contains(p.listAt(allowKey), entry) {
		return p, nil
	}
	return p.appendTo(allowKey, entry)
}

// listAt takes the key of a list of [packages], or allowKey.
func (p *Project) listAt(key Key) []string {
	if slices.Equal(key, allowKey) {
		return p.Run.Allowed()
	}
	return p.Packages[key[1]]
}

func (p *Project) appendTo(key Key, entry string) (*Project, error) {
	if _, written := p.doc.Offset(key...); !written {
		return p.addList(key, entry)
	}
	a, err := p.array(key)
	if err != nil {
		return nil, err
	}
	return p.edited(a.append(entry), key, append(slices.Clone(p.listAt(key)), entry))
}

// addList tries a place for each way in which TOML can spell the table.
func (p *Project) addList(key Key, entry string) (next *Project, err error) {
	table, pair := key[0], key[1]+" = ["+quote(entry)+"]"
	whole := p.text
	if whole != "" && !strings.HasSuffix(whole, "\n") {
		whole += "\n"
	}
	start, found := p.doc.Offset(table)
	if !found {
		if whole != "" && !strings.HasSuffix(whole, "\n\n") {
			whole += "\n"
		}
		return p.edited(whole+"["+table+"]\n"+pair+"\n", key, []string{entry})
	}
	end := start
	for _, at := range p.doc.Places {
		if len(at.Key) == 2 && at.Key[0] == table {
			end = max(end, p.valueEnd(at.Offset))
		}
	}
	below := end + strings.Index(whole[end:], "\n") + 1
	if below < len(whole) {
		whole = p.text
	}
	texts := []string{whole[:below] + pair + "\n" + whole[below:], whole[:below] + table + "." + pair + "\n" + whole[below:]}
	if end > start {
		texts = append(texts, p.text[:end]+", "+pair+p.text[end:])
	} else if brace := strings.Index(p.text[start:], "{"); brace >= 0 {
		texts = append(texts, p.text[:start+brace+1]+pair+p.text[start+brace+1:])
	}
	for _, text := range texts {
		if next, err = p.edited(text, key, []string{entry}); err == nil {
			break
		}
	}
	return next, err
}

// edited returns the project with another text, if that gives the list these entries.
func (p *Project) edited(text string, key Key, entries []string) (*Project, error) {
	data, err := p.asSaved(text)
	if err != nil {
		return nil, err
	}
	next, err := Parse(p.Path, data, p.LockData)
	if len(data) > MaxSize {
		return next, err
	} else if err != nil || !slices.Equal(next.listAt(key), entries) {
		return nil, p.cannotEdit(key)
	}
	return next, p.checkSameAccess(next)
}

// checkSameAccess is for an edit that an approval follows, which must not take in a mount whose
// symlink a box has just changed.
func (p *Project) checkSameAccess(next *Project) error {
	beside := func(q *Project) []string {
		return slices.DeleteFunc(q.access(), func(line string) bool { return strings.HasPrefix(line, allowKey[1]+" ") })
	}
	if !slices.Equal(beside(p), beside(next)) {
		return fmt.Errorf("a folder that %s mounts changed meanwhile, so nothing was written; try again", p.Path)
	}
	return nil
}

func (p *Project) cannotEdit(key Key) error {
	then := "boxbuild pins update"
	if slices.Equal(key, allowKey) {
		then = "boxbuild trust"
	}
	return p.At(key, fmt.Errorf("cannot edit the %s list as it is written; give [%s] a line of its own, or edit the list yourself and run `%s`", key[1], key[0], then))
}
