// Package buildtest makes pin drift a failing test.
package buildtest

import (
	"testing"

	"boxbuild/build"
	"boxbuild/pins"
)

// NoDrift fails the test unless the lock in a file matches the declaration, is
// complete, and gives a graph that reads only its pins. It names each pin at
// fault, and needs no network and no daemon.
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
