package osv

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/osv/osvtest"
)

const (
	trixie Ecosystem = "Debian:13"
	noble  Ecosystem = "Ubuntu:24.04"
)

func check(t *testing.T, p Package, records ...osvtest.Record) []Vulnerability {
	t.Helper()
	found, _, err := Source{Dir: osvtest.Folder(t, records...)}.Check(t.Context(), []Package{p})
	require.NoError(t, err)
	return found[p]
}

func TestRanges(t *testing.T) {
	// Each version is followed by its fix, by "-" if it has none, or by nothing if it is not affected.
	for _, c := range []struct {
		ecosystem        Ecosystem
		events, versions string
	}{
		{PyPI, "introduced=0 fixed=1.10", "1.9:1.10 0a1:1.10 1.10rc1:1.10 1.10.dev0:1.10 1.10 1.10.0 1.10.post1 1!0.1"},
		{PyPI, "introduced=2.0 fixed=2.2 introduced=1.0 fixed=1.5", "0.9 1.0:1.5 1.5 2.0b1 2.1:2.2 2.2"},
		{PyPI, "introduced=1.0 last_affected=1.4", "0.9 1.0:- 1.4.0:- 1.4+cpu:- 1.4.1"},
		{PyPI, "introduced=1.4 last_affected=1.4", "1.3 1.4:- 1.5"},
		{PyPI, "introduced=1.0 fixed=2.0 introduced=2.0 fixed=3.0", "1.5:3.0 2.0:3.0 3.0"},
		{PyPI, "introduced=0.9-eevee fixed=1.2-final-really", "0.8 1.1:1.2-final-really 1.3"},
		{PyPI, "introduced=2.0 fixed=3.0 introduced=1.0 fixed=2.0", "1.5:3.0 2.5:3.0 3.0"},
		{PyPI, "introduced=2.11 fixed=2.11.7 introduced=0 fixed=2.11.6", "1.0:2.11.7 2.11.6:2.11.7 2.11.7"},
		{PyPI, "introduced=1.0 introduced=2.0 fixed=1.5 fixed=2.5", "1.2:1.5 1.7 2.2:2.5"},
		{PyPI, "introduced=0 fixed=2.0 introduced=2.0", "1.0:- 2.0:-"},
		{PyPI, "fixed=2.0", "1.0:2.0 2.0"},
		{PyPI, "introduced=0 limit=2", "1:- 2"},
		{PyPI, "introduced=0 limit=*", "1:- 2:-"},
		{NPM, "introduced=0 fixed=1.10.0", "0.0.0-a:1.10.0 1.9.0:1.10.0 1.10.0-rc.2:1.10.0 1.10.0 1.10.0+build"},
		{NPM, "introduced=2.0.0-beta.9 fixed=2.0.0-beta.11", "2.0.0-beta.2 2.0.0-beta.10:2.0.0-beta.11 2.0.0"},
		{trixie, "introduced=0 fixed=2.41-12+deb13u2", "2.41-12:2.41-12+deb13u2 2.41-12+deb13u2~1:2.41-12+deb13u2 2.41-12+deb13u2 2.41-12+deb13u10"},
		{trixie, "introduced=0 fixed=0", "1-1"},
		{trixie, "introduced=0", "1-1:-"},
	} {
		for pair := range strings.FieldsSeq(c.versions) {
			version, fixed, affected := strings.Cut(pair, ":")
			found := check(t, Package{Ecosystem: c.ecosystem, Name: "x", Version: version}, osvtest.New("X-1", string(c.ecosystem), "x", c.events))
			if assert.Equal(t, affected, len(found) == 1, "%s in %s", version, c.events) && affected {
				assert.Equal(t, strings.TrimPrefix(fixed, "-"), found[0].Fixed, "%s in %s", version, c.events)
			}
		}
	}
	epoch := osvtest.New("X-1", "Debian:13", "x", "introduced=0 fixed=1:1.0-1")
	assert.Len(t, check(t, Package{Ecosystem: trixie, Name: "x", Version: "9.0-1"}, epoch), 1)
}

func TestListedVersionsAndNames(t *testing.T) {
	listed := osvtest.New("X-1", "PyPI", "Zope.Interface", "").WithAffected("versions", []string{"1.0", "2.1"}).
		WithAffected("ranges", []any{map[string]any{"type": "GIT", "events": []map[string]string{{"introduced": "0"}, {"fixed": "9abc"}}}})
	found := check(t, Package{Ecosystem: PyPI, Name: "zope-interface", Version: "1.0.0"}, listed)
	require.Len(t, found, 1)
	assert.Empty(t, found[0].Fixed, "a commit is no version")
	assert.Empty(t, check(t, Package{Ecosystem: PyPI, Name: "zope-interface", Version: "2.0"}, listed))
	assert.Empty(t, check(t, Package{Ecosystem: NPM, Name: "zope-interface", Version: "1.0"}, listed))

	suffixed := Package{Ecosystem: NPM, Name: "x", Version: "2.0.0-linux-x64", ListedOnly: true}
	assert.Empty(t, check(t, suffixed, osvtest.New("X-1", "npm", "x", "introduced=0 fixed=2.0.0")))
	assert.Len(t, check(t, suffixed, osvtest.New("X-1", "npm", "x", "").WithAffected("versions", []string{suffixed.Version})), 1)
}

func TestARecordAppliesToItsOwnRelease(t *testing.T) {
	for named, applies := range map[string]Ecosystem{
		"Debian:13": trixie, "Debian": trixie, " debian:13 ": trixie, "Debian:12": "", "Debian:130": "",
		"Ubuntu:24.04:LTS": noble, "Ubuntu:Pro:24.04:LTS": noble, "Ubuntu:22.04:LTS": "", "Ubuntu:24.10": "", "Ubuntu:Pro:FIPS-updates:24.04:LTS": "",
	} {
		for _, e := range []Ecosystem{trixie, noble} {
			found := check(t, Package{Ecosystem: e, Name: "x", Version: "1"}, osvtest.New("X-1", named, "x", "introduced=0 fixed=2"))
			assert.Equal(t, e == applies, len(found) == 1, "%s for %s", named, e)
		}
	}
	paid := check(t, Package{Ecosystem: noble, Name: "x", Version: "1"}, osvtest.New("X-1", "Ubuntu:Pro:24.04:LTS", "x", "introduced=0 fixed=1+esm1"))
	assert.Empty(t, paid[0].Fixed)
	assert.Equal(t, "fixed only in Ubuntu Pro", paid[0].WillNotFix)
}

func TestSeverity(t *testing.T) {
	open := func() osvtest.Record { return osvtest.New("X-1", "Debian:13", "x", "introduced=0") }
	scored := func(pairs ...string) (list []map[string]string) {
		for i := 0; i < len(pairs); i += 2 {
			list = append(list, map[string]string{"type": pairs[i], "score": pairs[i+1]})
		}
		return list
	}
	urgency := func(word string) osvtest.Record {
		return open().WithAffected("ecosystem_specific", map[string]string{"urgency": word})
	}
	const version2 = "AV:N/AC:L/Au:N/C:C/I:C/A:C"
	for i, c := range []struct {
		record     osvtest.Record
		severity   Severity
		willNotFix string
	}{
		{open(), Unrated, ""},
		{open().Rated("nonsense"), Unrated, ""},
		{open().Rated(osvtest.Low), Low, ""},
		{open().Rated(osvtest.Medium), Medium, ""},
		{open().Rated(strings.Replace(osvtest.High, "3.1", "3.0", 1)), High, ""},
		{open().WithAffected("severity", scored("CVSS_V3", osvtest.Critical)), Critical, ""},
		{open().With("severity", scored("CVSS_V3", osvtest.Low, "CVSS_V4", "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N")), Critical, ""},
		{open().With("severity", scored("CVSS_V2", version2)), High, ""},
		{open().With("severity", scored("CVSS_V2", version2, "CVSS_V3", osvtest.Medium)), Medium, ""},
		{open().With("database_specific", map[string]any{"severity": "MODERATE"}), Medium, ""},
		{open().With("database_specific", map[string]any{"severity": 7}), Unrated, ""},
		{open().With("severity", scored("Ubuntu", "medium")), Medium, ""},
		{open().With("severity", scored("Ubuntu", "negligible", "CVSS_V3", osvtest.Critical)), Low, "negligible"},
		{urgency("not yet assigned"), Unrated, ""},
		{urgency("high**"), High, ""},
		{urgency("low").Rated(osvtest.High), High, ""},
		{urgency("unimportant").Rated(osvtest.Critical), Low, "unimportant"},
		{urgency("end-of-life").Rated(osvtest.Critical), Critical, "end-of-life"},
	} {
		found := check(t, Package{Ecosystem: trixie, Name: "x", Version: "1"}, c.record)
		require.Len(t, found, 1)
		assert.Equal(t, c.severity, found[0].Severity, i)
		assert.Equal(t, c.willNotFix, found[0].WillNotFix, i)
	}
}

var python1 = Package{Ecosystem: PyPI, Name: "x", Version: "1.0"}

func TestAliasesAreOneVulnerability(t *testing.T) {
	found := check(t, python1,
		osvtest.New("PYSEC-1", "PyPI", "x", "introduced=0 fixed=1.2").With("aliases", []string{"CVE-1"}),
		osvtest.New("PYSEC-2", "PyPI", "x", "introduced=0").With("aliases", []string{"GHSA-1"}),
		osvtest.New("GHSA-1", "PyPI", "x", "introduced=0 fixed=1.3").With("aliases", []string{"CVE-1"}).With("details", "Two\nlines").Rated(osvtest.Medium),
		osvtest.New("GHSA-2", "PyPI", "x", "introduced=0").With("related", []string{"CVE-1"}).Rated(osvtest.High))
	for i := range found {
		found[i].matcher = nil
	}
	assert.Equal(t, []Vulnerability{
		{ID: "GHSA-2", Aliases: []string{}, Records: []string{"GHSA-2"}, Severity: High},
		{ID: "GHSA-1", Aliases: []string{"CVE-1", "PYSEC-1", "PYSEC-2"}, Records: []string{"GHSA-1", "PYSEC-1", "PYSEC-2"}, Summary: "Two lines", Severity: Medium, Fixed: "1.3"},
	}, found)
}

func TestANoticeCountsOnlyForWhatNoOtherRecordSays(t *testing.T) {
	flaw := func(cve string) osvtest.Record {
		return osvtest.New("DEBIAN-"+cve, "Debian:13", "x", "introduced=0 fixed=2").With("upstream", []string{cve}).Rated(osvtest.Low)
	}
	notice := func(id string, fixes ...string) osvtest.Record {
		return osvtest.New(id, "Debian:13", "x", "introduced=0 fixed=2").With("upstream", fixes)
	}
	found := check(t, Package{Ecosystem: trixie, Name: "x", Version: "1"},
		flaw("CVE-1"), flaw("CVE-2"), notice("DSA-1", "CVE-1", "CVE-2", "DEBIAN-CVE-1"), notice("DSA-2", "CVE-2", "CVE-3"), notice("DSA-3"))
	var lines []string
	for _, v := range found {
		lines = append(lines, strings.Join(append([]string{v.Severity.String(), v.ID}, v.Aliases...), " "))
	}
	assert.Equal(t, []string{"unrated DSA-2 CVE-2 CVE-3", "unrated DSA-3", "low DEBIAN-CVE-1 CVE-1 DSA-1", "low DEBIAN-CVE-2 CVE-2 DSA-1"}, lines)
}

func TestMalice(t *testing.T) {
	for _, record := range []osvtest.Record{
		osvtest.New("MAL-2026-1", "PyPI", "x", "").WithAffected("versions", []string{"1.0"}),
		osvtest.New("PYSEC-1", "PyPI", "x", "introduced=0").With("aliases", []string{"MAL-2026-1"}),
		osvtest.New("GHSA-1", "PyPI", "x", "introduced=0").With("database_specific", map[string]any{"cwe_ids": []string{"CWE-506"}, "severity": "LOW"}),
	} {
		found := check(t, python1, record)
		require.Len(t, found, 1)
		assert.True(t, found[0].Malicious)
		assert.Equal(t, Critical, found[0].Severity)
	}
	found := check(t, python1, osvtest.New("GHSA-1", "PyPI", "x", "introduced=0 fixed=1.1 introduced=1.2 fixed=1.3"),
		osvtest.New("MAL-2026-1", "PyPI", "x", "").WithAffected("versions", []string{"1.1"}))
	assert.Equal(t, "1.3", found[0].Fixed, "a malicious release is never advised")
}

func TestMaliceThatOnlyWordsReport(t *testing.T) {
	const published = "Two releases of x were published containing credential stealing malware."
	for _, c := range []struct {
		id, events, details string
		malicious           bool
	}{
		{"PYSEC-1", "", published, true},
		{"PYSEC-1", "introduced=1.0 last_affected=1.1", "An attacker was able to\nupload a malicious version of x.", true},
		{"PYSEC-1", "introduced=0", "Malicious package. It sends secrets away.", true},
		{"PYSEC-1", "introduced=0 last_affected=1.1", published, false},
		{"PYSEC-1", "introduced=0.9", published, false},
		{"PYSEC-1", "", "x is a tool for malware analysis. A malicious package can crash it.", false},
		{"PYSEC-1", "", strings.Repeat("It has a flaw. ", 30) + published, false},
		{"GHSA-1", "", published, false},
	} {
		found := check(t, python1, osvtest.New(c.id, "PyPI", "x", c.events).WithAffected("versions", []string{"1.0"}).With("details", c.details))
		require.Len(t, found, 1)
		assert.Equal(t, c.malicious, found[0].Malicious, c)
	}
}

func TestARecordWithNoVersionsIsNotSkipped(t *testing.T) {
	bare := func(id string) osvtest.Record { return osvtest.New(id, "PyPI", "x", "") }
	ranged := func(kind string, event map[string]string) osvtest.Record {
		return bare("X-1").WithAffected("ranges", []any{map[string]any{"type": kind, "events": []any{event}}})
	}
	for _, record := range []osvtest.Record{bare("X-1"), ranged("GIT", map[string]string{"introduced": "0"}), ranged("ECOSYSTEM", nil)} {
		found := check(t, python1, record)
		require.Len(t, found, 1)
		assert.True(t, found[0].Undecided)
	}
	found := check(t, python1, bare("MAL-1"))
	assert.True(t, found[0].Malicious && !found[0].Undecided)
	assert.Empty(t, check(t, python1, bare("X-1").With("aliases", []string{"MAL-1"}), bare("MAL-1").WithAffected("versions", []string{"2.0"})))

	assert.Equal(t, "2", check(t, python1, ranged("NEW", map[string]string{"introduced": "0", "fixed": "2"}))[0].Fixed)
	assert.Empty(t, check(t, python1, ranged("NEW", map[string]string{"introduced": "0", "fixed": "1"})))
}

func TestAFixHoldsInEverySeries(t *testing.T) {
	// entries has one for each range, as GitHub writes them.
	entries := func(id string, ranges ...string) osvtest.Record {
		var affected []map[string]any
		for _, events := range ranges {
			affected = append(affected, osvtest.New(id, "PyPI", "x", events)["affected"].([]map[string]any)...)
		}
		return osvtest.New(id, "PyPI", "x", "").With("affected", affected)
	}
	assert.Equal(t, "2.3", check(t, python1, entries("X-1", "introduced=0 last_affected=1.9", "introduced=2.0 fixed=2.3"))[0].Fixed)
	assert.Equal(t, "2.3", check(t, python1, entries("X-1", "introduced=0 fixed=1.5", "introduced=1.5 fixed=2.3"))[0].Fixed)
	assert.Empty(t, check(t, python1, entries("X-1", "introduced=0", "introduced=2.0 fixed=2.3"))[0].Fixed)

	found := check(t, python1, entries("X-1", "introduced=0 fixed=1.1", "introduced=2.0 fixed=2.5"), entries("X-2", "introduced=0 fixed=2.1"), entries("X-3", "introduced=0"))
	assert.Equal(t, "2.5", FixForAll(found))
	assert.Equal(t, "1.1", FixForAll(found[:1]))
	assert.Empty(t, FixForAll(found[2:]))

	found = check(t, python1, entries("X-1", "introduced=0 fixed=2.1"), entries("X-2", "introduced=2.0 fixed=2.4"), entries("X-3", "introduced=3.0 fixed=3.1"))
	assert.Equal(t, "2.1", found[0].Fixed)
	assert.Equal(t, "2.4", FixForAll(found), "2.1 would fail the next audit")
}

func TestWithdrawnRecords(t *testing.T) {
	record := func() osvtest.Record { return osvtest.New("X-1", "PyPI", "x", "introduced=0") }
	assert.Empty(t, check(t, python1, record().With("withdrawn", osvtest.Modified)))
	for _, at := range []string{"2999-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "no"} {
		assert.Len(t, check(t, python1, record().With("withdrawn", at)), 1, at)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(osvtest.New("DSA-1", "PyPI", "x", "introduced=0 fixed=2 limit=3").With("aliases", []string{"CVE-1"}).Rated(osvtest.High).JSON(f), "1")
	f.Fuzz(func(t *testing.T, data []byte, version string) {
		r, err := parseRecord(data)
		if err != nil || r.ID == "" {
			return
		}
		for _, e := range []Ecosystem{PyPI, NPM, trixie} {
			list, _, _ := r.advisories(e, func(string) bool { return true })
			for _, v := range vulnerabilities(Package{Ecosystem: e, Version: version}, list) {
				assert.Equal(t, r.ID, v.ID)
				assert.True(t, v.Fixed == "" || e.order()(v.Fixed, v.matcher.Version) > 0)
			}
		}
	})
}
