package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/build"
	"boxbuild/build/buildtest"
	"boxbuild/internal/osv/osvtest"
	"boxbuild/internal/testbox"
	"boxbuild/pins"
)

// audit runs with no engine and no builder.
func (p team) audit(args ...string) testbox.Outcome {
	cmd := p.command(append([]string{"audit"}, args...)...)
	cmd.Env = append(cmd.Env, "DOCKER_HOST=unix:///nonexistent", "BUILDKIT_HOST=unix:///nonexistent")
	return testbox.Run(p.t, cmd)
}

func reportOf(t *testing.T, out testbox.Outcome) (report build.AuditReport, byID map[string]build.Finding) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &report), out.Stderr)
	require.Contains(t, []string{"ok 0", "failed 1"}, fmt.Sprint(report.Status, " ", out.Code), out.Stderr)
	byID = map[string]build.Finding{}
	for _, f := range report.Findings {
		byID[f.ID] = f
	}
	return report, byID
}

func TestAnAuditKnowsEachDebsSourceAsDpkgDoes(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p := team{t, testbox.Workspace(t)}
	var records []osvtest.Record
	var want []string
	for line := range strings.Lines(p.must("run", "dpkg-query", "-Wf", `${Package} ${source:Package} ${source:Version}\n`)) {
		words := strings.Fields(line)
		records = append(records, osvtest.New("TEST-"+words[1]+"-"+words[2], "Debian:13", words[1], "").WithAffected("versions", words[2:]))
		if words[1] != "linux" {
			want = append(want, strings.Join(words, " "))
		}
	}
	db := osvtest.Folder(t, records...)

	// An empty cache has no .deb, so the index is asked.
	for _, env := range [][]string{nil, {"XDG_CACHE_HOME=" + t.TempDir()}} {
		cmd := p.command("audit", "--db", db, "--json")
		cmd.Env = append(cmd.Env, env...)
		report, _ := reportOf(t, testbox.Run(t, cmd))
		var got []string
		for _, f := range report.Findings {
			for _, pin := range f.Pins {
				got = append(got, pin.Name+" "+f.Package+" "+f.Version)
			}
		}
		assert.ElementsMatch(t, want, got)
		assert.True(t, slices.ContainsFunc(report.Unchecked, func(pin build.UncheckedPin) bool { return pin.Name == "linux-libc-dev" }))
	}

	cmd := p.command("audit", "--db", db, "--offline")
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+t.TempDir())
	out := testbox.Run(t, cmd)
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "boxbuild pins fetch")
}

func TestAnAuditsCommandsTakeItsFixes(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	testbox.Image(t)
	p := newTeam(t, `[packages]
python = ["yamllint==1.35.1"]
npm = ["semver@7.5.1"]
conda = ["idna==3.4", "python=3.12"]
[env]
GOTOOLCHAIN = "go1.26.1+auto"
`)
	db := osvtest.Folder(t,
		osvtest.New("TEST-PYTHON", "PyPI", "YAMLlint", "introduced=0 fixed=1.36.0"),
		osvtest.New("TEST-NPM", "npm", "semver", "introduced=7.0.0 fixed=7.5.2"),
		osvtest.New("TEST-CONDA", "PyPI", "idna", "introduced=0 fixed=3.7"),
		osvtest.New("TEST-NESTED", "npm", "yallist", "introduced=0"))
	report, found := reportOf(t, p.audit("--db", db, "--json"))
	assert.Equal(t, "npm:yallist (for semver, via semver > lru-cache)", found["TEST-NESTED"].Pins[0].String())
	assert.Equal(t, "conda:idna (declared)", found["TEST-CONDA"].Pins[0].String())
	var unchecked []string
	for _, pin := range report.Unchecked {
		unchecked = append(unchecked, string(pin.Kind)+":"+pin.Name)
	}
	assert.Subset(t, unchecked, []string{"conda:python", "conda:nodejs", "conda:openssl", "env:GOTOOLCHAIN"})
	assert.NotContains(t, unchecked, "conda:pip")

	for _, id := range []string{"TEST-PYTHON", "TEST-NPM", "TEST-CONDA"} {
		require.True(t, found[id].Fails, id)
		shell := exec.Command("sh", "-c", found[id].Command)
		shell.Dir, shell.Env = p.dir, append(os.Environ(), "PATH="+filepath.Dir(testbox.Binary(t))+":"+os.Getenv("PATH"))
		testbox.Must(t, shell)
	}
	report, _ = reportOf(t, p.audit("--db", db, "--json"))
	assert.True(t, report.OK())
	require.Len(t, report.Findings, 1)
}

func stockRecords() []osvtest.Record {
	debian := func(id, name, events, urgency string) osvtest.Record {
		return osvtest.New("DEBIAN-"+id, "Debian:13", name, events).With("upstream", []string{id}).WithAffected("ecosystem_specific", map[string]string{"urgency": urgency})
	}
	return []osvtest.Record{
		debian("CVE-2026-1", "jq", "introduced=0 fixed=99", "not yet assigned").Rated(osvtest.High).With("summary", "Clears \x1b[2J the [screen](1)"),
		debian("CVE-2026-2", "jq", "introduced=0", "not yet assigned").Rated(osvtest.Critical),
		debian("CVE-2026-3", "nano", "introduced=0", "unimportant"),
		osvtest.New("GHSA-stack", "PyPI", "werkzeug", "introduced=0 fixed=99").Rated(osvtest.Medium),
		osvtest.New("GHSA-agent", "npm", "opencode-ai", "introduced=0 fixed=99.0.0;reboot").Rated(osvtest.Low),
		osvtest.New("GHSA-poetry", "PyPI", "poetry", "introduced=0 fixed=99").Rated(osvtest.Critical),
		osvtest.New("GHSA-gone", "PyPI", "pytest", "introduced=0 fixed=99").With("withdrawn", osvtest.Modified),
	}
}

func TestAnAuditsReport(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p, db := newTeam(t, ""), osvtest.Folder(t, stockRecords()...)

	out := p.audit("--db", db)
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, outputLike(`With a fix:
		high      DEBIAN-CVE-2026-1 (CVE-2026-1), fixed in 99
		fix: boxbuild pins update apt
		medium    GHSA-stack, fixed in 99
		fix: boxbuild pins update --fix python:werkzeug@99
		fix: boxbuild pins update --fix 'agent:opencode@99.0.0;reboot'
		With no fix to take yet:
		1 critical: DEBIAN-CVE-2026-2
		boxbuild pins this itself, so only a newer boxbuild can take the fix
		The distribution will not fix 1 more (1 unimportant); --all lists them.
		Unchecked:
		1 harness pin (no database covers a harness): HARNESS_REF`), out.Stdout)
	for _, part := range []string{"in apt:jq (declared); apt:libjq1 (via jq)", "python:werkzeug (stack web, via flask)", "the newest from 2026-03-04", "6 findings, 3 with a fix to take, 1 failing"} {
		assert.Contains(t, out.Stdout, part)
	}
	for _, part := range []string{"\x1b", "CVE-2026-3", "GHSA-gone"} {
		assert.NotContains(t, out.Stdout, part)
	}
	assert.Contains(t, p.audit("--db", db, "--all").Stdout, "DEBIAN-CVE-2026-3 (CVE-2026-3), unimportant")

	t.Run("sarif", func(t *testing.T) {
		out := p.audit("--db", db, "--sarif")
		assert.Equal(t, 1, out.Code)
		log, err := sarif.FromString(out.Stdout)
		require.NoError(t, err)
		// The library would write these as empty values, which the schema refuses.
		log.Runs[0].Language, log.Runs[0].Tool.Driver.Language = "en", "en"
		log.Schema, log.Runs[0].NewlineSequences = sarif.NewReport().Schema, []string{"\n"}
		assert.NoError(t, log.Validate())
		results := log.Runs[0].Results
		require.Len(t, results, 5)
		assert.Equal(t, "DEBIAN-CVE-2026-1 error", *results[0].RuleID+" "+results[0].Level)
		at := results[0].Locations[0].PhysicalLocation
		assert.Contains(t, strings.Split(p.read(*at.ArtifactLocation.URI), "\n")[*at.Region.StartLine-1], "/jq_")
		assert.Contains(t, out.Stdout, "harness:HARNESS_REF is unchecked")
	})

	t.Run("what fails", func(t *testing.T) {
		failing := func(db string, args ...string) (ids []string) {
			report, _ := reportOf(t, p.audit(append(args, "--db", db, "--json")...))
			for _, f := range report.Findings {
				if f.Fails {
					ids = append(ids, f.ID)
				}
			}
			return ids
		}
		assert.Empty(t, failing(db, "--fail-on", "critical"))
		assert.Equal(t, []string{"DEBIAN-CVE-2026-1", "GHSA-stack"}, failing(db, "--fail-on", "MEDIUM", "--platform", "linux/amd64,linux/arm64"))
		tarball, err := pins.Lookup(pins.DefaultBox, pins.ARM64)
		require.NoError(t, err)
		worse := osvtest.Folder(t, osvtest.New("PYSEC-1", "PyPI", "ruff", "introduced=0 fixed=99"), osvtest.New("MAL-1", "npm", tarball.Opencode.Package, "introduced=0"))
		assert.Equal(t, []string{"MAL-1", "PYSEC-1"}, failing(worse, "--fail-on", "critical", "--platform", "linux/amd64,linux/arm64"))

		assert.Equal(t, 2, p.audit("--db", db, "--fail-on", "never").Code)
		assert.Equal(t, 2, p.audit("--db", db, "--json", "--sarif").Code)
		missing := p.audit("--db", t.TempDir(), "--json")
		assert.Equal(t, 1, missing.Code)
		assert.Contains(t, missing.Stdout, `"code":"no_data"`)
		assert.Contains(t, missing.Stderr, "Debian:13 or PyPI or npm")
	})

	t.Run("exceptions", func(t *testing.T) {
		p := newTeam(t, "")
		day := func(offset int) string { return time.Now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
		except := func(id, rest string) testbox.Outcome {
			p.write("boxbuild.toml", fmt.Sprintf("\n[audit.exceptions.%s]\n%s\n", id, rest))
			return p.audit("--db", db)
		}
		out := except("CVE-2026-1", "reason = 'we parse only our own JSON'\npackage = 'libjq1'\nuntil = "+day(1))
		assert.Zero(t, out.Code, out.Stderr)
		assert.Contains(t, out.Stdout, "excepted until "+day(1)+": we parse only our own JSON")
		assert.Contains(t, p.audit("--db", db, "--sarif").Stdout, `"suppressions"`)
		for rest, says := range map[string]string{
			"reason = 'x'\nuntil = '" + day(-1) + "'":              "ended on " + day(-1),
			"reason = 'x'\npackage = 'git'\nuntil = " + day(1):     "applies to no finding",
			"until = " + day(1):                                    "boxbuild.toml:2: the exception for CVE-2026-1 needs a reason",
			"reason = 'x'":                                         "boxbuild.toml:2: the exception for CVE-2026-1 needs its last day",
			"reason = 'x'\nuntil = '31.12.2999'":                   "needs its last day",
			"reason = 'x'\nuntil = " + day(1) + "\nuntill = 'day'": `did you mean "until"`,
		} {
			out := except("CVE-2026-1", rest)
			assert.Equal(t, 1, out.Code, rest)
			assert.Contains(t, out.Stdout+out.Stderr, says)
		}
		assert.Contains(t, except("MAL-1", "reason = 'x'\nuntil = "+day(1)).Stderr, "takes no exception")
		except("GHSA-1", "reason = 'x'\nuntil = "+day(1))
		malware := osvtest.New("GHSA-1", "PyPI", "ruff", "introduced=0").With("aliases", []string{"MAL-1"})
		assert.Equal(t, 1, p.audit("--db", osvtest.Folder(t, malware)).Code)
	})

	t.Run("commands", func(t *testing.T) {
		p := newTeam(t, "[audit.exceptions]\nX-1 = {reason = 'x', until = 2999-01-01}\nX-2 = {reason = 'x', until = 2999-01-01}\n")
		db := osvtest.Folder(t, osvtest.New("X-1", "PyPI", "ruff", "introduced=0"), osvtest.New("X-2", "PyPI", "ruff", "introduced=0 fixed=100"),
			osvtest.New("X-3", "PyPI", "ruff", "introduced=0 fixed=99"), osvtest.New("X-4", "PyPI", "werkzeug", "introduced=0 fixed=99,npm:other@1.0.0"),
			osvtest.New("X-5", "PyPI", "pytest", ""))
		out := p.audit("--db", db).Stdout
		assert.Regexp(t, `(?s)python:ruff@99\n.*python:werkzeug@99\n.*Excepted:.*python:ruff@100\n`, out)
		assert.Contains(t, out, "1 python pin (no record says which versions have X-5): pytest")
		assert.Contains(t, p.audit("--db", db, "--file", "none").Stdout, "python:ruff@100 --file none\n")

		inner := team{t, filepath.Join(p.dir, "src")}
		require.NoError(t, errors.Join(os.Mkdir(inner.dir, 0o755), os.Mkdir(filepath.Join(p.dir, ".git"), 0o755)))
		log := inner.audit("--db", db, "--sarif", "--file", "../boxbuild.toml")
		assert.Contains(t, log.Stdout, `"boxbuild.lock"`, log.Stderr)
	})

	t.Run("archives", func(t *testing.T) {
		server, cache := osvtest.Serve(t, stockRecords()...), t.TempDir()
		for _, args := range [][]string{{"audit"}, {"audit"}, {"audit", "--offline"}} {
			cmd := p.command(args...)
			cmd.Env = append(cmd.Env, "BOXBUILD_OSV_URL="+server.URL, "XDG_CACHE_HOME="+cache)
			assert.Contains(t, testbox.Run(t, cmd).Stdout, "6 findings, 3 with a fix to take, 1 failing")
		}
		assert.Equal(t, []string{"GET /Debian/all.zip", "GET /PyPI/all.zip", "GET /npm/all.zip"}, server.Requests())
	})

	t.Run("a platform with no box", func(t *testing.T) {
		lock, err := build.ReadLock(filepath.Join(p.dir, "boxbuild.lock"))
		require.NoError(t, err)
		lock.Boxes[slices.IndexFunc(lock.Boxes, func(b pins.Box) bool { return b.Platform == pins.ARM64 })].Gaps = []pins.Gap{{Pin: "conda:x", Reason: "none"}}
		client := build.New(build.Options{})
		report, err := client.Audit(t.Context(), lock, build.AuditOptions{DB: db, Platforms: pins.Platforms()})
		require.NoError(t, err)
		assert.Equal(t, []pins.Platform{pins.AMD64}, report.Platforms)
		assert.Contains(t, report.Unchecked[0].Reason, "not available for linux/arm64")
		assert.False(t, report.OK())
		_, err = client.Audit(t.Context(), lock, build.AuditOptions{DB: db, Platforms: []pins.Platform{pins.ARM64}})
		assert.ErrorContains(t, err, "conda:x is not available")
	})

	t.Run("as a Go test", func(t *testing.T) {
		lock := filepath.Join(p.dir, "boxbuild.lock")
		buildtest.NoVulnerabilities(t, lock, build.AuditOptions{DB: db, FailOn: build.Critical})
		failures := &failureLog{TB: t}
		buildtest.NoVulnerabilities(failures, lock, build.AuditOptions{DB: db})
		require.Len(t, failures.lines, 1)
		assert.Contains(t, failures.lines[0], "DEBIAN-CVE-2026-1 (high), fixed in 99")
	})
}

type failureLog struct {
	testing.TB
	lines []string
}

func (f *failureLog) Error(args ...any) { f.lines = append(f.lines, fmt.Sprint(args...)) }
