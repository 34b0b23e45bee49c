package gitguard

import (
	"cmp"
	"slices"
	"strings"

	"boxbuild/internal/files"
)

// maxRemotes bounds what one repository can add to a plan.
const maxRemotes = 32

// A Remote is an address of the repository at or around one of a box's folders. It holds no credential.
type Remote struct {
	// Written is the address as the box's git reads it, and URL what the user's insteadOf makes of it.
	Written, URL string
	// Suspect says that a box may have written it, and News that the user has yet to be told so.
	Suspect, News bool
}

// A lead is the digest of a setting that says where git connects to.
type lead string

// lead returns "" for any other setting. A remote is the same under any name.
func (s setting) lead() lead {
	switch s.pattern() {
	case "remote.*.url", "remote.*.pushurl":
		return lead(digest(s.value))
	case "url.*.insteadof":
		return lead(digest(s.key, s.value))
	}
	return ""
}

// A site is where git finds leads: a repository, or one of the user's own files.
type site struct {
	repository
	// file is the configuration's real path.
	file string
}

// top is the repository's folder, or the user's file.
func (p site) top() string { return cmp.Or(p.workTree, p.gitDir, p.file) }

// paths has all that decides which file git reads.
func (p site) paths() []string { return []string{p.top(), cmp.Or(p.gitDir, p.file), p.file} }

// read returns the settings that are leads, and whether there can be no others. It follows no include.
func (p site) read() (leads config, complete bool) {
	data, err := readPlain(p.file)
	if err == nil {
		leads, err = parseConfig(data)
	}
	return slices.DeleteFunc(leads, func(s setting) bool { return s.lead() == "" }), err == nil || files.Absent(err)
}

// nearest returns the repositories that git may use in a folder. There are several only if a box has forged one.
func (s *survey) nearest(dir string) (nearest []site) {
	for _, p := range s.sites {
		if p.gitDir != "" && files.Within(p.top(), dir) {
			nearest = append(nearest, p)
		}
	}
	all := slices.Clone(nearest)
	return slices.DeleteFunc(nearest, func(p site) bool {
		return slices.ContainsFunc(all, func(other site) bool { return files.Below(p.top(), other.top()) })
	})
}

// remotes lists those of a folder. leads has each site's, and trusted says which are the user's.
func (s *survey) remotes(dir string, leads map[site]config, trusted func(site, setting) bool) (remotes []Remote) {
	for _, p := range s.nearest(dir) {
		// The includes of the user's files may depend on the repository.
		rules := slices.DeleteFunc(s.effective(guardedRepository{repository: p.repository, config: leads[p]}, usersFiles()...), func(rule setting) bool {
			return rule.lead() == "" || !slices.ContainsFunc(s.sites, func(from site) bool { return from.gitDir == "" && trusted(from, rule) })
		})
		for _, rule := range leads[p] {
			if trusted(p, rule) {
				rules = append(rules, rule)
			}
		}
		for _, remote := range leads[p] {
			if !strings.HasPrefix(remote.key, "remote.") || len(remotes) == maxRemotes {
				continue
			}
			written, ok := remote.public()
			rewritten, alsoOK := setting{remote.key, rules.rewrite(remote.value)}.public()
			if next := (Remote{Written: written.value, URL: rewritten.value, Suspect: !trusted(p, remote)}); ok && alsoOK && !slices.Contains(remotes, next) {
				remotes = append(remotes, next)
			}
		}
	}
	return remotes
}

// rewrite applies the longest insteadOf that matches, as git does.
func (c config) rewrite(address string) string {
	longest, rewritten := -1, address
	for _, s := range c {
		if rest, ok := strings.CutPrefix(address, s.value); ok && s.pattern() == "url.*.insteadof" && len(s.value) > longest {
			_, base, _ := s.split()
			longest, rewritten = len(s.value), base+rest
		}
	}
	return rewritten
}
