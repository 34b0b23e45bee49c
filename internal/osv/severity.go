package osv

import (
	"slices"
	"strings"

	cvss20 "github.com/pandatix/go-cvss/20"
	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"
)

// Severity is ordered from the least grave.
type Severity int

// The severities. An unrated vulnerability may be of any, so it sorts among the grave ones.
const (
	Low Severity = iota + 1
	Medium
	Unrated
	High
	Critical
)

func (s Severity) String() string {
	return [...]string{Low: "low", Medium: "medium", Unrated: "unrated", High: "high", Critical: "critical"}[s]
}

var labels = map[string]Severity{"low": Low, "medium": Medium, "moderate": Medium, "high": High, "critical": Critical}

// dismissals are the labels with which Debian and Ubuntu say that a flaw is harmless as they build the package.
var dismissals = []string{"unimportant", "negligible"}

// words returns the advisory's labels, Ubuntu's priority among them. Debian marks a guess with stars.
func (a advisory) words() (words []string) {
	for _, label := range a.Labels {
		words = append(words, strings.ToLower(strings.TrimRight(label, "*")))
	}
	for _, s := range a.Scores {
		if s.Type == "Ubuntu" {
			words = append(words, strings.ToLower(s.Score))
		}
	}
	return words
}

// refusal says why the distribution gives no fix, if it has decided so.
func (a advisory) refusal() string {
	for _, word := range a.words() {
		if slices.Contains(dismissals, word) || word == "end-of-life" {
			return word
		}
	}
	if a.Paid && len(a.fixes()) > 0 {
		return "fixed only in Ubuntu Pro"
	}
	return ""
}

// rate returns the highest rating that any of the records gives, unless the distribution dismisses the flaw.
func rate(group []advisory) Severity {
	var highest, oldest Severity
	for _, a := range group {
		for _, word := range a.words() {
			if slices.Contains(dismissals, word) {
				return Low
			}
			highest = max(highest, labels[word])
		}
		for _, s := range a.Scores {
			if s.Type == "CVSS_V2" {
				oldest = max(oldest, rateVersion2(s.Score))
			} else {
				highest = max(highest, rateVector(s.Score))
			}
		}
	}
	// Version 2 has another scale, and only stands in for a later one.
	for _, s := range []Severity{highest, oldest} {
		if s != 0 {
			return s
		}
	}
	return Unrated
}

// rateVector returns 0 for text that is no CVSS vector of version 3 or 4.
func rateVector(vector string) Severity {
	if v, err := cvss31.ParseVector(vector); err == nil {
		return rateScore(v.BaseScore())
	}
	if v, err := cvss40.ParseVector(vector); err == nil {
		return rateScore(v.Score())
	}
	if v, err := cvss30.ParseVector(vector); err == nil {
		return rateScore(v.BaseScore())
	}
	return 0
}

func rateVersion2(vector string) Severity {
	v, err := cvss20.ParseVector(vector)
	if err != nil {
		return 0
	}
	return min(High, rateScore(v.BaseScore()))
}

func rateScore(score float64) Severity {
	switch {
	case score >= 9:
		return Critical
	case score >= 7:
		return High
	case score >= 4:
		return Medium
	}
	return Low
}
