package osv

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Vulnerability is all records of one flaw, as they concern one Package.
type Vulnerability struct {
	ID string
	// Aliases are its other IDs, and those of the notices that announce its fix.
	Aliases []string
	// Records has the IDs of the records that matched.
	Records   []string
	Summary   string
	Severity  Severity
	Malicious bool
	// Fixed is the nearest later version that does not have it, if there is one.
	Fixed string
	// WillNotFix is the distribution's reason for giving no fix.
	WillNotFix string
	// Undecided marks one whose record does not say which versions have it.
	Undecided bool

	matcher *matcher
}

// vulnerabilities returns those that affect p, the gravest first.
func vulnerabilities(p Package, all []advisory) (found []Vulnerability) {
	if p.Ecosystem == PyPI {
		// Records know nothing of local builds, such as 2.5.1+cpu.
		p.Version, _, _ = strings.Cut(p.Version, "+")
	}
	m := &matcher{Package: p, compare: p.Ecosystem.order(), same: p.Ecosystem.equality(), all: current(all)}
	var flaws, notices []advisory
	for _, a := range m.all {
		for _, r := range a.Ranges {
			r.sort(m.compare)
		}
		switch {
		case !m.affects(a, p.Version):
		case IsNotice(a.ID):
			notices = append(notices, a)
		default:
			flaws = append(flaws, a)
		}
	}
	for _, group := range groupBy(flaws, advisory.names) {
		found = append(found, m.merge(group))
	}
	ownRecords := len(found)
	for _, notice := range groupBy(notices, func(a advisory) []string { return []string{a.ID} }) {
		if v := m.merge(notice); !attach(v, found[:ownRecords]) {
			found = append(found, v)
		}
	}
	slices.SortFunc(found, func(a, b Vulnerability) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.ID, b.ID))
	})
	return append(found, m.unversioned()...)
}

// unversioned returns the flaws for which no record gives versions. Malware then has all of them.
func (m *matcher) unversioned() (found []Vulnerability) {
	if !slices.ContainsFunc(m.all, advisory.unversioned) {
		return nil
	}
	for _, group := range groupBy(m.all, advisory.names) {
		if slices.ContainsFunc(group, func(a advisory) bool { return !a.unversioned() }) {
			continue
		}
		v := m.merge(group)
		v.Undecided = !v.Malicious
		found = append(found, v)
	}
	return found
}

// current keeps the newest copy of each record, unless that is withdrawn. A folder may have several.
func current(all []advisory) []advisory {
	newest := map[string]time.Time{}
	for _, a := range all {
		if modified := parseTime(a.Modified); modified.After(newest[a.ID]) {
			newest[a.ID] = modified
		}
	}
	now := time.Now()
	all = slices.DeleteFunc(slices.Clone(all), func(a advisory) bool {
		return withdrawn(a.Withdrawn, now) || parseTime(a.Modified).Before(newest[a.ID])
	})
	slices.SortStableFunc(all, func(a, b advisory) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// attach adds a notice to the vulnerabilities that it fixes, if each has been found
// with a fix. It would only repeat them, and has no rating of its own.
func attach(notice Vulnerability, found []Vulnerability) bool {
	var fixes []*Vulnerability
	for _, id := range notice.Aliases {
		i := slices.IndexFunc(found, func(v Vulnerability) bool { return v.ID == id || slices.Contains(v.Aliases, id) })
		if i < 0 || found[i].Fixed == "" && notice.Fixed != "" {
			return false
		}
		fixes = append(fixes, &found[i])
	}
	for _, v := range fixes {
		v.Aliases, v.Records = sortedSet(append(v.Aliases, notice.ID)), sortedSet(append(v.Records, notice.ID))
	}
	return len(fixes) > 0
}

// groupBy joins the advisories that share a name, directly or through others.
func groupBy(list []advisory, names func(advisory) []string) (groups [][]advisory) {
	parent := map[string]string{}
	root := func(name string) string {
		for parent[name] != "" {
			name = parent[name]
		}
		return name
	}
	for _, a := range list {
		for _, name := range names(a) {
			if from, to := root(name), root(a.ID); from != to {
				parent[from] = to
			}
		}
	}
	index := map[string]int{}
	for _, a := range list {
		i, seen := index[root(a.ID)]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			index[root(a.ID)] = i
		}
		groups[i] = append(groups[i], a)
	}
	return groups
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

type matcher struct {
	Package
	compare order
	same    func(a, b string) bool
	// all has every advisory for the package's name, whichever versions it affects, sorted by ID.
	all []advisory
}

func (m *matcher) merge(group []advisory) Vulnerability {
	v := Vulnerability{ID: group[0].ID, Severity: rate(group), matcher: m}
	for _, a := range group {
		v.Records, v.Aliases = append(v.Records, a.ID), append(v.Aliases, a.names()...)
		v.Summary, v.Malicious = cmp.Or(v.Summary, a.Summary), v.Malicious || a.Malicious
		v.WillNotFix = cmp.Or(v.WillNotFix, a.refusal())
	}
	v.Records = sortedSet(v.Records)
	if v.Fixed = m.fixAbove(m.Version, v.Records); v.Fixed != "" {
		v.WillNotFix = ""
	}
	v.Aliases = slices.DeleteFunc(sortedSet(v.Aliases), func(id string) bool { return id == v.ID })
	if v.Malicious {
		v.Severity, v.WillNotFix = Critical, ""
	}
	return v
}

func (m *matcher) affects(a advisory, version string) bool {
	return m.inRanges(a, version) || slices.ContainsFunc(a.Versions, func(listed string) bool { return m.same(listed, version) })
}

func (m *matcher) inRanges(a advisory, version string) bool {
	return !m.ListedOnly && slices.ContainsFunc(a.Ranges, func(r versionRange) bool { return r.includes(version, m.compare) })
}
