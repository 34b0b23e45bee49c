// Package buildtest makes pin drift, or a known vulnerability, a failing test.
package buildtest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"

	"boxbuild/build"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// NoDrift fails the test unless the lock in a file matches the declaration, is
// complete, and gives a graph that reads only its pins. It names each pin at
// fault, and needs no network and no daemon. So it checks no image, neither the
// box's nor a service's: [build.Client.Verify] does.
//
//	func TestPins(t *testing.T) { buildtest.NoDrift(t, declaration(), "boxbuild.lock") }
func NoDrift(t testing.TB, d pins.Declaration, lockPath string) {
	t.Helper()
	lock, err := build.ReadLock(lockPath)
	if err != nil {
		t.Fatal(err)
	}
	report, err := build.New(build.Options{Offline: true}).Verify(t.Context(), d, lock, build.VerifyOptions{NoImage: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range report.Differences {
		t.Errorf("%s: %s %s: wanted %s, found %s", lockPath, d.Kind, d.Pin, d.Wanted, d.Found)
	}
}

// NoVulnerabilities fails the test for each finding that fails an audit of the lock in a
// file, and logs the pins that no data covers. Without a DB it downloads OSV's archives,
// unless the cache has recent ones. It needs no daemon.
//
//	func TestAudit(t *testing.T) { buildtest.NoVulnerabilities(t, "boxbuild.lock", build.AuditOptions{}) }
func NoVulnerabilities(t testing.TB, lockPath string, opts build.AuditOptions) {
	t.Helper()
	lock, err := build.ReadLock(lockPath)
	if err != nil {
		t.Fatal(err)
	}
	opts.Dir = cmp.Or(opts.Dir, filepath.Dir(lockPath))
	report, err := build.New(build.Options{}).Audit(t.Context(), lock, opts)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range report.Findings {
		if f.Fails {
			t.Error(text.Clean(fmt.Sprintf("%s: %s %s has %s (%s), fixed in %s: %s", lockPath, f.Package, f.Version, f.ID, f.Severity, cmp.Or(f.Fixed, "no version"), f.Summary)))
		}
	}
	for _, pin := range report.Unchecked {
		t.Logf("%s: %s %s is unchecked: %s", lockPath, pin.Kind, pin.Name, pin.Reason)
	}
}
