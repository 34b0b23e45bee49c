package projectfile

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"boxbuild/build"
)

// agePattern has no "m", which some read as minutes and others as months.
const agePattern = `^(?:0|([0-9]{1,4})([hdw]))$`

var (
	age      = regexp.MustCompile(agePattern)
	ageUnits = map[string]time.Duration{"h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

func (p *Project) checkMinAge() error {
	if _, written := p.doc.Offset("min-age"); written && !age.MatchString(p.MinAge) {
		return p.At(Key{"min-age"}, fmt.Errorf(`min-age cannot be %.40q; write up to 9999 hours, days or weeks, as in "12h", "3d" or "1w", or "0" to take the newest releases`, p.MinAge))
	}
	return nil
}

// MinimumAge is min-age, as [build.ResolveOptions] takes it.
func (p *Project) MinimumAge() time.Duration {
	m := age.FindStringSubmatch(p.MinAge)
	if m == nil {
		return build.DefaultMinAge
	}
	if n, _ := strconv.Atoi(m[1]); n > 0 {
		return time.Duration(n) * ageUnits[m[2]]
	}
	return build.AnyAge
}
