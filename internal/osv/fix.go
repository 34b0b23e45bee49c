package osv

import (
	"slices"
	"strings"
)

// FixForAll returns the nearest version that fixes each of one package's vulnerabilities that
// has a fix. The highest of their fixes may not do: it can lie in a series that got another's
// later, or have a vulnerability that the package does not have yet.
func FixForAll(list []Vulnerability) (target string) {
	var m *matcher
	var flaws [][]string
	for _, v := range list {
		if v.Fixed == "" {
			continue
		}
		m, flaws = v.matcher, append(flaws, v.Records)
		if target == "" || m.compare(v.Fixed, target) > 0 {
			target = v.Fixed
		}
	}
	if m == nil {
		return ""
	}
	for _, a := range m.all {
		if !m.anyAffects(m.freeEntries(a.ID), m.Version) {
			flaws = append(flaws, []string{a.ID})
		}
	}
	for moved := true; moved; {
		moved = false
		for _, records := range flaws {
			if next := m.fixAbove(target, records); next != "" {
				target, moved = next, true
			}
		}
	}
	return target
}

// fixAbove returns the lowest later version that all of the records with a fix accept, and that is
// not itself malicious. A record with no fix is often one that nobody has kept up to date.
func (m *matcher) fixAbove(version string, records []string) string {
	var candidates []string
	var judges []advisory
	for _, id := range records {
		// GitHub gives each series of a package its own entry, and only a later one may have a fix.
		entries := m.freeEntries(id)
		if !m.anyAffects(entries, version) {
			continue
		}
		if fixes := m.fixesAbove(version, entries); len(fixes) > 0 {
			candidates, judges = append(candidates, fixes...), append(judges, entries...)
		}
	}
	if len(candidates) == 0 {
		return ""
	}
	malware := slices.DeleteFunc(slices.Clone(m.all), func(a advisory) bool { return !a.Malicious })
	candidates = slices.DeleteFunc(sortedSet(candidates), func(candidate string) bool { return m.anyAffects(malware, candidate) })
	slices.SortStableFunc(candidates, m.compare)
	for i, candidate := range candidates {
		// Where databases disagree, the fix must not be lost for that.
		if i == len(candidates)-1 || !m.anyAffects(judges, candidate) {
			return candidate
		}
	}
	return ""
}

// freeEntries returns a record's advisories, but not those for subscribers.
func (m *matcher) freeEntries(id string) (entries []advisory) {
	i, _ := slices.BinarySearchFunc(m.all, id, func(a advisory, id string) int { return strings.Compare(a.ID, id) })
	for ; i < len(m.all) && m.all[i].ID == id; i++ {
		if !m.all[i].Paid {
			entries = append(entries, m.all[i])
		}
	}
	return entries
}

// fixesAbove leaves out the fixes that lie in another of the entries' ranges.
func (m *matcher) fixesAbove(version string, entries []advisory) (fixes []string) {
	for _, a := range entries {
		fixes = append(fixes, a.fixes()...)
	}
	return slices.DeleteFunc(fixes, func(fixed string) bool {
		return m.compare(fixed, version) <= 0 || slices.ContainsFunc(entries, func(a advisory) bool { return m.inRanges(a, fixed) })
	})
}

func (m *matcher) anyAffects(list []advisory, version string) bool {
	return slices.ContainsFunc(list, func(a advisory) bool { return m.affects(a, version) })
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
