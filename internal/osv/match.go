package osv

import (
	"cmp"
	"slices"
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
}

// vulnerabilities returns those that affect p, the gravest first.
func vulnerabilities(p Package, all []advisory) (found []Vulnerability) {
	m := matcher{Package: p, compare: p.Ecosystem.order(), same: p.Ecosystem.equality(), all: current(all)}
	var flaws, notices []advisory
	for _, a := range m.all {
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
	// all has every advisory for the package's name, whichever versions it affects.
	all []advisory
}

func (m matcher) merge(group []advisory) Vulnerability {
	v := Vulnerability{ID: group[0].ID, Severity: rate(group), Fixed: m.fixFor(group)}
	for _, a := range group {
		v.Records, v.Aliases = append(v.Records, a.ID), append(v.Aliases, a.names()...)
		v.Summary, v.Malicious = cmp.Or(v.Summary, a.Summary), v.Malicious || a.Malicious
		if v.Fixed == "" {
			v.WillNotFix = cmp.Or(v.WillNotFix, a.refusal())
		}
	}
	v.Records = sortedSet(v.Records)
	v.Aliases = slices.DeleteFunc(sortedSet(v.Aliases), func(id string) bool { return id == v.ID })
	if v.Malicious {
		v.Severity, v.WillNotFix = Critical, ""
	}
	return v
}

// fixFor returns the lowest later version that every record with a fix accepts, and that
// is not itself malicious. A record with no fix is often one that nobody has kept up to date.
func (m matcher) fixFor(group []advisory) string {
	var candidates []string
	var judges []advisory
	for _, a := range group {
		later := slices.DeleteFunc(a.fixes(), func(fixed string) bool { return m.compare(fixed, m.Version) <= 0 })
		if len(later) > 0 && !a.Paid {
			candidates, judges = append(candidates, later...), append(judges, a)
		}
	}
	for _, a := range m.all {
		if a.Malicious {
			judges = append(judges, a)
		}
	}
	slices.SortFunc(candidates, m.compare)
	for _, candidate := range candidates {
		if !slices.ContainsFunc(judges, func(a advisory) bool { return m.affects(a, candidate) }) {
			return candidate
		}
	}
	// Databases disagree, and the fix must not be lost for that.
	if len(candidates) > 0 && !slices.ContainsFunc(judges, func(a advisory) bool { return a.Malicious && m.affects(a, candidates[len(candidates)-1]) }) {
		return candidates[len(candidates)-1]
	}
	return ""
}

func (a advisory) fixes() (versions []string) {
	for _, r := range a.Ranges {
		for _, e := range r.Events {
			if e.Fixed != "" {
				versions = append(versions, e.Fixed)
			}
		}
	}
	return versions
}

func (m matcher) affects(a advisory, version string) bool {
	if !m.ListedOnly && slices.ContainsFunc(a.Ranges, func(r versionRange) bool { return m.within(r, version) }) {
		return true
	}
	return slices.ContainsFunc(a.Versions, func(listed string) bool { return m.same(listed, version) })
}

// within is the schema's IncludedInRanges, for one range.
func (m matcher) within(r versionRange, version string) bool {
	limited, belowLimit := false, false
	var timeline []event
	for _, e := range r.Events {
		if e.Limit != "" {
			limited, belowLimit = true, belowLimit || e.Limit == "*" || m.compare(version, e.Limit) < 0
		} else {
			timeline = append(timeline, e)
		}
	}
	slices.SortStableFunc(timeline, func(a, b event) int {
		if a.Introduced == "0" || b.Introduced == "0" {
			return cmp.Compare(a.afterStart(), b.afterStart())
		}
		return m.compare(a.version(), b.version())
	})
	affected := false
	for _, e := range timeline {
		switch {
		case e.Introduced == "0", e.Introduced != "" && m.compare(version, e.Introduced) >= 0:
			affected = true
		case e.Fixed != "" && m.compare(version, e.Fixed) >= 0, e.LastAffected != "" && m.compare(version, e.LastAffected) > 0:
			affected = false
		}
	}
	return affected && (!limited || belowLimit)
}

func (e event) version() string { return cmp.Or(e.Introduced, e.Fixed, e.LastAffected) }

// afterStart is 0 for the event that stands before every version, prereleases of 0 too.
func (e event) afterStart() int {
	if e.Introduced == "0" {
		return 0
	}
	return 1
}
