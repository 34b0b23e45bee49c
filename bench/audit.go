package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/build"
	"boxbuild/internal/agent"
	"boxbuild/internal/kind/python"
	"boxbuild/internal/osv"
	"boxbuild/pins"
)

const (
	scanner = "osv-scanner"
	// kernel is the source package that an audit leaves unchecked, since a box has only its headers.
	kernel = "linux"
)

// audits never calls OSV. Both sides get the same archives, from this machine.
func (l *lab) audits() {
	stock, more := l.stockReleases(), madeUpPackages()
	archives := l.osv
	if archives == "" {
		archives = l.path("osv")
		all := slices.Clone(stock)
		for _, p := range more {
			all = append(all, release{"npm", p.Name, p.Version})
		}
		writeAdvisories(archives, all)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(archives)))
	defer server.Close()
	check(os.Setenv(osv.URLSetting, server.URL))

	empty := l.workspace()
	audit := func(dir string, flags ...string) auditor {
		return auditor{ours, func() *exec.Cmd { return l.in(dir, boxbuild, append([]string{"audit", "--json"}, flags...)...) }, ourFindings}
	}
	peer := l.scanner(archives, slices.DeleteFunc(stock, func(r release) bool { return r.Ecosystem == debian13 && r.Name == kernel }))

	// With an empty cache it also reads the apt index, for the source packages.
	first := audit(empty)
	first.command = func() *exec.Cmd {
		l.clearDownloads()
		return audit(empty).command()
	}
	want := l.auditRows("the first audit, with download and indexing", nil, nil, first)[ours]
	cached := l.auditRows("the stock box, with cached data", []target{times(0.5, scanner)}, []target{under(150)}, audit(empty), peer)
	folder := l.auditRows("the stock box, with --db on the archives", nil, nil, audit(empty, "--db", archives))
	l.auditRows(fmt.Sprintf("a box with %d more npm pins, with cached data", len(more)), nil, nil, audit(l.projectWith(more)))

	l.race(l.row("the stock box, with cached data, through build.Client.Audit", "s"), candidate{name: ours, work: func() {
		client := build.New(build.Options{})
		defer func() { check(client.Close()) }()
		check(want.differences("the Go API", findingsOf(must(client.Audit(l.ctx, pins.Locked(), build.AuditOptions{})))))
	}})

	r := l.row("records that match the stock box", "records")
	r.try(func() {
		r.add(ours, float64(len(want)))
		r.add(scanner, float64(len(cached[scanner])))
		check(cmp.Or(want.differences("the cache", cached[ours]), want.differences("--db", folder[ours])))
		// The two read some real records differently, such as those with a malformed version.
		if l.osv == "" {
			check(want.differences(scanner, cached[scanner]))
		}
	})
}

// An auditor is a command, and the way to read its JSON.
type auditor struct {
	name     string
	command  func() *exec.Cmd
	findings func(report []byte) findings
}

// auditRows adds a row for time and one for memory, and returns what each side found.
func (l *lab) auditRows(work string, time, memory []target, sides ...auditor) map[string]findings {
	seconds, peaks, found := l.row(work, "s", time...), l.row("its peak memory", "MB", memory...), map[string]findings{}
	for round := range l.rounds {
		for _, side := range rotated(sides, round) {
			cmd := side.command()
			peak := l.withPeakMemory(cmd)
			var stdout, stderr bytes.Buffer
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			seconds.time(side.name, func() {
				// Both exit with 1 for findings.
				if err := cmd.Run(); err != nil && (cmd.ProcessState.ExitCode() != 1 || stdout.Len() == 0) {
					check(fmt.Errorf("%.200s: %w\n%s", cmd, err, &stderr))
				}
			})
			peaks.add(side.name, peak())
			if found[side.name] = side.findings(stdout.Bytes()); len(found[side.name]) == 0 {
				check(fmt.Errorf("%.200s found nothing\n%s", cmd, &stderr))
			}
		}
	}
	return found
}

// findings is a set of matches of a release with a record.
type findings map[match]bool

type match struct {
	release
	record string
}

func (f findings) differences(who string, theirs findings) error {
	var lines []string
	for m := range f {
		if !theirs[m] {
			lines = append(lines, fmt.Sprint("missing: ", m))
		}
	}
	for m := range theirs {
		if !f[m] {
			lines = append(lines, fmt.Sprint("extra: ", m))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	slices.Sort(lines)
	return fmt.Errorf("%s differs from the first audit in %d findings:\n%.2000s", who, len(lines), strings.Join(lines, "\n"))
}

func ourFindings(text []byte) findings {
	var report build.AuditReport
	check(json.Unmarshal(text, &report))
	return findingsOf(&report)
}

func findingsOf(report *build.AuditReport) findings {
	found := findings{}
	for _, f := range report.Findings {
		for _, id := range f.Records {
			found[match{release{f.Ecosystem, f.Package, f.Version}, id}] = true
		}
	}
	return found
}

// A scan is osv-scanner's report, and without vulnerabilities the list of packages that it takes.
type scan struct {
	Results [1]struct {
		Packages []scanned `json:"packages"`
	} `json:"results"`
}

type scanned struct {
	Package         release `json:"package"`
	Vulnerabilities []struct {
		ID string `json:"id"`
	} `json:"vulnerabilities,omitempty"`
}

func (l *lab) scanner(archives string, releases []release) auditor {
	l.machine[scanner], _, _ = strings.Cut(l.output(scanner, "--version"), "\n")
	var list scan
	for _, r := range releases {
		list.Results[0].Packages = append(list.Results[0].Packages, scanned{Package: r})
	}
	dir := l.workspace()
	file := write(string(must(json.Marshal(list))), dir, "packages.json")
	check(os.Symlink(must(filepath.Abs(archives)), filepath.Join(dir, scanner)))
	return auditor{
		name: scanner,
		command: func() *exec.Cmd {
			cmd := l.command(scanner, "scan", "source", "--offline", "--all-vulns", "--format", "json", "--lockfile", "osv-scanner:"+file)
			cmd.Env = append(cmd.Environ(), "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY="+dir)
			return cmd
		},
		findings: func(text []byte) findings {
			var report scan
			check(json.Unmarshal(text, &report))
			found := findings{}
			for _, p := range report.Results[0].Packages {
				for _, v := range p.Vulnerabilities {
					found[match{p.Package, v.ID}] = true
				}
			}
			return found
		},
	}
}

// stockReleases asks the image's dpkg for the source packages, so that the comparison tests the audit's own answer.
func (l *lab) stockReleases() (all []release) {
	l.needStockImage()
	sources := l.output(l.docker, "run", "--rm", "--pull=never", "--entrypoint", "dpkg-query", l.image, "--show", "--showformat", "${source:Package} ${source:Version}\n")
	for line := range strings.SplitSeq(sources, "\n") {
		name, version, _ := strings.Cut(line, " ")
		all = append(all, release{debian13, name, version})
	}
	box := pinnedBox()
	for _, a := range box.Artifacts() {
		if a.Kind == pins.KindPython {
			all = append(all, release{"PyPI", a.Name, a.Version})
		}
	}
	for _, s := range python.Frozen("", must(os.ReadFile("llb/rootfs/usr/local/libexec/boxbuild/projectenv/poetry.txt"))) {
		all = append(all, release{"PyPI", s.Name, s.Version})
	}
	for _, name := range []string{agent.Choice(box.Agent).Row().Package, box.Opencode.Package} {
		all = append(all, release{"npm", name, string(box.Opencode.Version)})
	}
	slices.SortFunc(all, func(a, b release) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return slices.Compact(all)
}

// madeUpPackages need no files, since an audit downloads none from npm.
func madeUpPackages() (all []pins.NPMPackage) {
	for i := range 1500 {
		name := fmt.Sprintf("made-up-%04d", i)
		all = append(all, pins.NPMPackage{Path: name, Name: name, Version: "2.1.0", Size: 1, SHA256: fmt.Sprintf("%064x", i+1)})
	}
	return all
}

// projectWith locks a small npm tool, and adds dependencies to it.
func (l *lab) projectWith(dependencies []pins.NPMPackage) string {
	dir := l.project("[packages]\nnpm = [\"semver@7.6.3\"]\n")
	path := filepath.Join(dir, "boxbuild.lock")
	lock := must(build.ReadLock(path))
	for _, box := range lock.Boxes {
		tool := &box.NPM[0]
		own := tool.Packages[0]
		for _, p := range dependencies {
			own.Requires = append(own.Requires, p.Path)
		}
		tool.Packages = append(slices.Clone(dependencies), own)
	}
	check(build.WriteLock(path, lock))
	return dir
}
