package osv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/text"
)

// embeddedMalice is the weakness under which GitHub files malware.
const embeddedMalice = `"CWE-506"`

// The PyPA's records have no field for malware, and not each has an alias among the MAL ones.
// These are the words with which they open. Many others speak of malware further on, as a consequence.
var (
	maliciousPackage = text.Regexp(`(?i)^malicious (package\.|(package|code) in )`)
	maliciousRelease = text.Regexp(`(?i)^compromise of |contain(s|ed|ing) ([\w-]+ ){0,2}malware|(upload|uploaded|published|new) (a )?malicious (release|version)|execution backdoor`)
)

// reportsMalice tells whether the versions of one of the record's advisories are malware.
func (r *record) reportsMalice(a advisory) bool {
	if bytes.Contains(r.Specific.Weaknesses, []byte(embeddedMalice)) ||
		slices.ContainsFunc(a.names(), func(id string) bool { return strings.HasPrefix(id, "MAL-") }) {
		return true
	}
	if !strings.HasPrefix(r.ID, "PYSEC-") {
		return false
	}
	// A range with an open end takes in the project's honest releases too, which no exception could then excuse.
	exact := !a.unversioned() && !slices.ContainsFunc(a.Ranges, func(r versionRange) bool {
		return r.Events[0].Introduced == "0" || r.Events[len(r.Events)-1].Introduced != ""
	})
	return slices.ContainsFunc([]string{r.Summary, r.Details}, func(words string) bool {
		opening := strings.Join(strings.Fields(fmt.Sprintf("%.320s", words)), " ")
		return maliciousPackage().MatchString(opening) || exact && maliciousRelease().MatchString(opening)
	})
}
