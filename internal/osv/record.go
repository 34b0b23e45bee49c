package osv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A record is the part of OSV's schema that an audit reads. What the schema leaves to
// each database is of any type.
type record struct {
	ID        string   `json:"id"`
	Modified  string   `json:"modified"`
	Withdrawn string   `json:"withdrawn"`
	Aliases   []string `json:"aliases"`
	Upstream  []string `json:"upstream"`
	Related   []string `json:"related"`
	Summary   string   `json:"summary"`
	Details   string   `json:"details"`
	Severity  []score  `json:"severity"`
	Affected  []struct {
		Package struct {
			Ecosystem string `json:"ecosystem"`
			Name      string `json:"name"`
			PURL      string `json:"purl"`
		} `json:"package"`
		Severity []score `json:"severity"`
		// These two are most of an archive, and mostly about other releases.
		Ranges   jsontext.Value `json:"ranges"`
		Versions jsontext.Value `json:"versions"`
		Specific struct {
			Urgency  any `json:"urgency"`
			Priority any `json:"ubuntu_priority"`
			Severity any `json:"severity"`
		} `json:"ecosystem_specific"`
	} `json:"affected"`
	Specific struct {
		Severity   any            `json:"severity"`
		Weaknesses jsontext.Value `json:"cwe_ids"`
	} `json:"database_specific"`
	// Listed is set in an answer of OSV's API, whose records must not be taken for none.
	Listed jsontext.Value `json:"vulns"`
}

type score struct {
	Type  string `json:"type"`
	Score string `json:"score"`
}

// lenient takes what other readers of JSON do.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// parseRecord returns a record with no ID for an object that is none.
func parseRecord(data []byte) (*record, error) {
	// An empty item of a list takes a hundred times its size in memory.
	if bytes.Count(data, []byte(",")) > maxItems {
		return nil, fmt.Errorf("it is over the limit of %d items", maxItems)
	}
	var r record
	err := json.Unmarshal(data, &r, lenient)
	switch {
	case err != nil:
		return nil, err
	case len(r.Listed) > 0:
		return nil, errors.New("it is a list, and each record needs a file of its own")
	case r.ID == "" && len(r.Affected) > 0:
		return nil, errors.New("it has no id")
	}
	return &r, nil
}

// An advisory is what one record says of one package. The cache keeps these, so
// a change of their meaning takes a new cacheFolder.
type advisory struct {
	Name      string `json:"-"`
	ID        string `json:"id"`
	Modified  string `json:"modified,omitempty"`
	Withdrawn string `json:"withdrawn,omitempty"`
	// Aliases name the same vulnerability, or for a notice those that it fixes.
	Aliases   []string `json:"aliases,omitempty"`
	Summary   string   `json:"summary,omitempty"`
	Malicious bool     `json:"malicious,omitzero"`
	// Scores and Labels are ratings: CVSS vectors, and words such as "HIGH" or "unimportant".
	Scores []score  `json:"scores,omitempty"`
	Labels []string `json:"labels,omitempty"`
	// Paid marks one whose fixes only subscribers get.
	Paid     bool           `json:"paid,omitzero"`
	Ranges   []versionRange `json:"ranges,omitempty"`
	Versions []string       `json:"versions,omitempty"`
}

// advisories returns those of the record that are about wanted names, and whether the
// record is about the ecosystem at all.
func (r *record) advisories(e Ecosystem, wanted func(name string) bool) (list []advisory, concerned bool, err error) {
	var items int
	var events map[string]int
	for _, affected := range r.Affected {
		p := affected.Package
		applies, paid := e.covers(p.Ecosystem)
		if !applies && p.Ecosystem != "" {
			continue
		}
		name := e.normalize(strings.TrimSpace(p.Name))
		if applies && name == "" || !applies && (e.ownsPURL(p.PURL) || p.PURL == "" && name != "" && wanted(name)) {
			return nil, true, errors.New("an affected package lacks its ecosystem or its name")
		}
		concerned = concerned || applies
		if !applies || !wanted(name) {
			continue
		}
		a := advisory{
			Name: name, ID: r.ID, Modified: r.Modified, Withdrawn: r.Withdrawn, Summary: r.summary(), Paid: paid,
			Aliases: slices.Concat(r.Aliases, r.Upstream), Scores: slices.Concat(r.Severity, affected.Severity),
		}
		if IsNotice(a.ID) && len(a.Aliases) == 0 {
			a.Aliases = r.Related // where they stood before the schema had upstream
		}
		for _, label := range []any{affected.Specific.Urgency, affected.Specific.Priority, affected.Specific.Severity, r.Specific.Severity} {
			if word, ok := label.(string); ok {
				a.Labels = append(a.Labels, word)
			}
		}
		var written []versionRange
		if err := cmp.Or(decodeIfSet(affected.Ranges, &written), decodeIfSet(affected.Versions, &a.Versions)); err != nil {
			return nil, true, err
		}
		if a.Ranges, err = plainRanges(written); err != nil {
			return nil, true, err
		}
		a.Malicious = r.reportsMalice(a)

		if events == nil {
			events = map[string]int{}
		}
		for _, r := range a.Ranges {
			events[name] += len(r.Events)
		}
		if events[name] > maxEvents {
			return nil, true, fmt.Errorf("the ranges of %.80q are over the limit of %d events", name, maxEvents)
		}
		// Each advisory repeats the record's lists.
		if items += len(a.Aliases) + len(a.Scores); items > maxItems {
			return nil, true, fmt.Errorf("its IDs and ratings, for all its packages, are over the limit of %d items", maxItems)
		}
		list = append(list, a)
	}
	return list, concerned, nil
}

func decodeIfSet(raw jsontext.Value, into any) error {
	if len(raw) == 0 {
		return nil
	}
	return json.Unmarshal(raw, into, lenient)
}

// summary is one short line. The distributions' records have only details.
func (r *record) summary() string {
	const length = 160
	line := strings.Join(strings.Fields(fmt.Sprintf("%.*s", 2*length, cmp.Or(r.Summary, r.Details))), " ")
	if runes := []rune(line); len(runes) > length {
		return string(runes[:length-1]) + "…"
	}
	return line
}

func (a advisory) names() []string { return append([]string{a.ID}, a.Aliases...) }

// unversioned reports whether it leaves open which releases are affected, as when it has only commits.
func (a advisory) unversioned() bool { return len(a.Ranges)+len(a.Versions) == 0 }

// IsNotice reports whether an ID is that of a distribution's notice of an update, which may fix many vulnerabilities.
func IsNotice(id string) bool {
	database, _, _ := strings.Cut(id, "-")
	return slices.Contains([]string{"DSA", "DLA", "DTSA", "USN"}, database)
}

// parseTime returns the zero time for text that is none.
func parseTime(s string) time.Time {
	t, _ := time.Parse(time.RFC3339, s)
	return t
}

// withdrawn takes only a real date. Some programs write a zero one into every record.
func withdrawn(at string, now time.Time) bool {
	return at != "" && parseTime(at).Unix() > 0 && !parseTime(at).After(now)
}
