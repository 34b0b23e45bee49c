package sources

import (
	"path"
	"slices"
	"strings"

	"boxbuild/internal/kind/apt/deb822"
	"boxbuild/pins"
)

// The release names that identify an apt source as Debian's or Ubuntu's.
var (
	debianReleases = strings.Fields("buster bullseye bookworm trixie forky duke sid oldoldstable oldstable stable testing unstable")
	ubuntuReleases = strings.Fields("focal jammy noble oracular plucky questing resolute stonking devel")
)

// aptEntry is one suite at one address, as sources.list(5) describes it.
type aptEntry struct {
	uri, suite string
	components []string
	signedBy   string
}

// archive says which distribution archive the entry is a copy of, if any.
func (e aptEntry) archive() (pins.Archive, bool) {
	if !slices.Contains(e.components, "main") {
		return "", false
	}
	release, pocket, _ := strings.Cut(strings.Replace(e.suite, "/updates", "-security", 1), "-")
	if !slices.Contains([]string{"", "updates", "security"}, pocket) {
		return "", false
	}
	// Vendors reuse the releases' names, but must bring a key of their own.
	key := path.Base(e.signedBy)
	signedBy := func(prefix string) bool { return e.signedBy == "" || strings.HasPrefix(key, prefix) }
	switch {
	case slices.Contains(ubuntuReleases, release) && signedBy("ubuntu-archive-") && !strings.Contains(e.uri, "//ppa."):
		return pins.Ubuntu, true
	case !slices.Contains(debianReleases, release) || !signedBy("debian-archive-"):
		return "", false
	case pocket == "security":
		return pins.DebianSecurity, true
	case e.signedBy == "" && release == "stable" && pocket == "" && !strings.Contains(e.uri, "debian"):
		// "stable main" is also what browsers and editors call their channels.
		return "", false
	}
	return pins.Debian, true
}

// rank is 0 for a suite that only a distribution has. Any other suite may belong
// to a vendor's repository.
func (e aptEntry) rank() int {
	if strings.HasSuffix(e.suite, "updates") || strings.HasSuffix(e.suite, "-security") {
		return 0
	}
	return 1
}

// parseOneLine reads lines of the form "deb [options] uri suite component...".
func parseOneLine(content string) []aptEntry {
	var entries []aptEntry
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != "deb" {
			continue
		}
		var entry aptEntry
		rest := strings.Join(fields[1:], " ")
		if bracketed, ok := strings.CutPrefix(rest, "["); ok {
			var options string
			options, rest, _ = strings.Cut(bracketed, "]")
			for option := range strings.FieldsSeq(options) {
				if key, ok := strings.CutPrefix(option, "signed-by="); ok {
					entry.signedBy = key
				}
			}
		}
		fields = strings.Fields(rest)
		if len(fields) >= 3 {
			entry.uri, entry.suite, entry.components = fields[0], fields[1], fields[2:]
			entries = append(entries, entry)
		}
	}
	return entries
}

// parseDeb822 reads the paragraphs of a .sources file. It stops at a malformed
// line, since one vendor's broken file is no reason to fail a build.
func parseDeb822(content string) []aptEntry {
	// maxValues keeps the product of addresses and suites small.
	const maxValues = 32
	values := func(field string) []string {
		all := strings.Fields(field)
		return all[:min(len(all), maxValues)]
	}
	var entries []aptEntry
	var types, enabled, uris, suites, components, signedBy string
	_ = deb822.Read(strings.NewReader(content), map[string]*string{
		"types": &types, "enabled": &enabled, "uris": &uris, "suites": &suites, "components": &components, "signed-by": &signedBy,
	}, func() error {
		if !slices.Contains(values(types), "deb") || slices.Contains([]string{"no", "false", "off", "0"}, strings.ToLower(enabled)) {
			return nil
		}
		entry := aptEntry{components: values(components), signedBy: signedBy}
		for _, entry.uri = range values(uris) {
			for _, entry.suite = range values(suites) {
				entries = append(entries, entry)
			}
		}
		return nil
	})
	return entries
}
