package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A release is one version of a package, as OSV names it.
type release struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	Version   string `json:"version"`
}

const debian13 = "Debian:13"

type object = map[string]any

// advisories makes up records in about the numbers, sizes and shapes that OSV's archives had in 2026.
type advisories struct {
	*rand.Rand
	archive *zip.Writer
	count   int
}

// writeAdvisories fills dir with ECOSYSTEM/all.zip. Some of the records are about the pinned releases.
func writeAdvisories(dir string, pinned []release) {
	for _, e := range []struct {
		folder, ecosystem string
		fill              func(*advisories, []release)
	}{
		{"Debian", debian13, (*advisories).debian},
		{"PyPI", "PyPI", (*advisories).pypi},
		{"npm", "npm", (*advisories).npm},
	} {
		var own []release
		for _, r := range pinned {
			if r.Ecosystem == e.ecosystem {
				own = append(own, r)
			}
		}
		check(os.MkdirAll(filepath.Join(dir, e.folder), 0o755))
		file := must(os.Create(filepath.Join(dir, e.folder, "all.zip")))
		a := &advisories{Rand: rand.New(rand.NewPCG(1, 2)), archive: zip.NewWriter(file)}
		e.fill(a, own)
		check(a.archive.Close())
		check(file.Close())
	}
}

// debian has the kernel in a quarter of its records. They are its longest, too.
func (a *advisories) debian(pinned []release) {
	for _, r := range pinned {
		if r.Name == kernel {
			for range 12_500 {
				a.debianCVE(r, 480)
			}
		}
	}
	for a.count < 55_000 {
		r := a.subject(pinned, 0.1, release{debian13, "", "4.2.1-3"})
		cve := a.debianCVE(r, 60)
		if a.chance(0.25) {
			record := a.record(fmt.Sprintf("DSA-%d-1", a.count), 0, 0)
			record["summary"], record["upstream"] = r.Name+" - security update", []string{cve, "DEBIAN-" + cve}
			all, at := history(r, 20)
			r.Ecosystem = fmt.Sprint("Debian:", 4+a.IntN(10))
			record["affected"] = []object{affected(record, r, "ECOSYSTEM", all, 0, a.fix(at, len(all), 0))}
			a.add(record)
		}
	}
}

// debianCVE has an entry for each Debian release, which lists every upload from that release's first to the fix.
func (a *advisories) debianCVE(r release, uploads int) (cve string) {
	cve = a.cve()
	record := a.record("DEBIAN-"+cve, 30+a.IntN(uploads/2+30), 1)
	record["upstream"] = []string{cve}
	if a.chance(0.7) {
		record["severity"] = a.severity()
	}
	all, at := history(r, uploads)
	fix := a.fix(at, len(all), 0.04)
	urgency := a.pick("not yet assigned", "not yet assigned", "not yet assigned", "not yet assigned", "low", "unimportant")
	var entries []object
	for i, first := range []int{0, at / 2, at * 9 / 10, at} {
		r.Ecosystem = fmt.Sprint("Debian:", 11+i)
		entry := affected(record, r, "ECOSYSTEM", all, 0, fix)
		entry["versions"], entry["ecosystem_specific"] = all[min(first, fix):fix], object{"urgency": urgency}
		entries = append(entries, entry)
	}
	record["affected"] = entries
	a.add(record)
	return cve
}

// pypi has most flaws twice, from GitHub and from the PyPA.
func (a *advisories) pypi(pinned []release) {
	for a.count < 10_000 {
		r := a.subject(pinned, 0.02, release{"PyPI", "", "3.1.0"})
		record := a.reviewed(r, "ECOSYSTEM", 20+a.IntN(200))
		if a.chance(0.7) {
			twin := a.record(fmt.Sprint("PYSEC-2026-", a.count), 60, 4)
			twin["aliases"], twin["affected"] = append(record["aliases"].([]string), record["id"].(string)), record["affected"]
			a.add(twin)
		}
	}
	for a.count < 20_000 {
		a.malicious("PyPI", "ECOSYSTEM")
	}
}

func (a *advisories) npm(pinned []release) {
	for a.count < 6_000 {
		a.reviewed(a.subject(pinned, 0.1, release{"npm", "", "3.1.0"}), "SEMVER", 20)
	}
	for a.count < 220_000 {
		a.malicious("npm", "SEMVER")
	}
}

// reviewed adds a record of GitHub's.
func (a *advisories) reviewed(r release, rangeType string, releases int) object {
	code := fmt.Sprintf("%012x", a.Uint64()>>16)
	record := a.record("GHSA-"+code[:4]+"-"+code[4:8]+"-"+code[8:], 40+a.IntN(400), 6)
	record["summary"], record["aliases"], record["severity"] = a.prose(9), []string{a.cve()}, a.severity()
	record["database_specific"] = object{"severity": a.pick("LOW", "MODERATE", "HIGH", "CRITICAL"), "github_reviewed": true, "cwe_ids": []string{"CWE-79"}}
	all, at := history(r, releases)
	fix := a.fix(at, len(all), 0.02)
	record["affected"] = []object{affected(record, r, rangeType, all, a.IntN(fix)/2, fix)}
	a.add(record)
	return record
}

func (a *advisories) malicious(ecosystem, rangeType string) {
	record := a.record(fmt.Sprint("MAL-2026-", a.count), 35, a.IntN(2))
	r := release{ecosystem, fmt.Sprint(a.pick(words...), "-", a.pick(words...), "-", a.count), ""}
	record["summary"] = fmt.Sprintf("Malicious code in %s (%s)", r.Name, ecosystem)
	record["affected"] = []object{affected(record, r, rangeType, []string{"1.0.0"}, 0, 1)}
	record["database_specific"] = object{"malicious-packages-origins": []object{{
		"source": "scanner", "import_time": record["modified"], "modified_time": record["published"],
		"sha256": fmt.Sprintf("%016x%016x%016x%016x", a.Uint64(), a.Uint64(), a.Uint64(), a.Uint64()),
	}}}
	a.add(record)
}

// affected covers all[first:fix]. A fix past the end is none.
func affected(record object, r release, rangeType string, all []string, first, fix int) object {
	events := []object{{"introduced": "0"}}
	if first > 0 {
		events[0]["introduced"] = all[first]
	}
	if fix < len(all) {
		events = append(events, object{"fixed": all[fix]})
	}
	entry := object{
		"package":           object{"ecosystem": r.Ecosystem, "name": r.Name, "purl": "pkg:generic/" + r.Name},
		"ranges":            []object{{"type": rangeType, "events": events}},
		"database_specific": object{"source": fmt.Sprintf("https://advisories.example/database/blob/main/records/%s.json", record["id"])},
	}
	if rangeType != "SEMVER" {
		entry["versions"] = all[first:fix]
	}
	return entry
}

var majorVersion = regexp.MustCompile(`^(\d+:)?(\d*)`)

// history makes up a package's versions in order: the older ones, its own at the index at, and five later.
func history(r release, older int) (all []string, at int) {
	parts := majorVersion.FindStringSubmatch(r.Version)
	major, _ := strconv.Atoi(parts[2])
	revision := ""
	if r.Ecosystem == debian13 {
		revision = "-1~bpo1"
	}
	for i := range older {
		if major > 0 {
			all = append(all, fmt.Sprintf("%s%d.%d.%d%s", parts[1], major-1, i/10+1, i%10, revision))
		} else {
			all = append(all, fmt.Sprintf("0.0.%d%s", i+1, revision))
		}
	}
	all = append(all, r.Version)
	for i := range 5 {
		if r.Ecosystem == debian13 {
			all = append(all, fmt.Sprintf("%s+deb13u%d", r.Version, i+1))
		} else {
			all = append(all, fmt.Sprintf("%d.%d.0", major+1, i))
		}
	}
	return all, older
}

// fix is an index into a history. Most flaws were fixed by the pinned version, and a share of them never are.
func (a *advisories) fix(at, end int, never float64) int {
	switch {
	case a.chance(never):
		return end
	case a.chance(0.02):
		return at + 1 + a.IntN(end-at-1)
	}
	return 1 + a.IntN(at)
}

// subject is a pinned release for a share of the records, and otherwise a stranger with a made-up name.
// A few packages have most of the flaws. The share is less where there are few pins to bear it.
func (a *advisories) subject(pinned []release, share float64, stranger release) release {
	skewed := func(n int) int { return int(a.Float64() * a.Float64() * float64(n)) }
	if a.chance(min(share, 0.003*float64(len(pinned)))) {
		return pinned[skewed(len(pinned))]
	}
	n := skewed(4000)
	stranger.Name = fmt.Sprint(words[n%len(words)], "-", n)
	return stranger
}

func (a *advisories) record(id string, length, references int) object {
	date := time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC).Add(-time.Duration(a.Int64N(int64(1000 * 24 * time.Hour))))
	record := object{"schema_version": "1.7.3", "id": id, "modified": date, "published": date.Truncate(time.Hour), "details": a.prose(length)}
	if a.chance(0.01) {
		record["withdrawn"] = date
	}
	links := []object{}
	for range references {
		links = append(links, object{"type": "WEB", "url": fmt.Sprintf("https://code.example/%s/commit/%x", a.pick(words...), a.Uint64())})
	}
	record["references"] = links
	return record
}

func (a *advisories) add(record object) {
	a.count++
	entry := must(a.archive.Create(record["id"].(string) + ".json"))
	check(json.NewEncoder(entry).Encode(record))
}

func (a *advisories) cve() string { return fmt.Sprintf("CVE-%d-%d", 2000+a.IntN(27), 10_000+a.count) }

func (a *advisories) severity() []object {
	return []object{{"type": "CVSS_V3", "score": fmt.Sprintf("CVSS:3.1/AV:%s/AC:L/PR:%s/UI:N/S:U/C:%s/I:N/A:H", a.pick("N", "L"), a.pick("N", "L"), a.pick("N", "L", "H"))}}
}

var words = strings.Fields(`a an the of in to by with when before after which allows remote local attacker crafted request
	header buffer overflow memory leak pointer race lock driver parser length bounds check missing improper validation input
	denial service execute arbitrary code read write file path cookie token session escape template function version`)

func (a *advisories) prose(length int) string {
	text := make([]string, length)
	for i := range text {
		text[i] = a.pick(words...)
	}
	return strings.Join(text, " ")
}

func (a *advisories) chance(share float64) bool { return a.Float64() < share }

func (a *advisories) pick(choices ...string) string { return choices[a.IntN(len(choices))] }
