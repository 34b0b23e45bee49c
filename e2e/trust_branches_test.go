package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestAnEarlierApprovalHoldsUnlessABoxBroughtItBack(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	parent := newLaptop(t, "app/boxbuild.toml", "[run]\nnetwork = \"open\"\n")
	l := parent.in("app")
	parent.own()
	l.git("init", "-b", "loose")
	l.must("trust")
	l.must("pins", "update")
	l.git("add", ".")
	l.git("commit", "-m", "loose")
	l.git("switch", "-c", "strict")
	l.write("boxbuild.toml", closedProject)
	l.git("commit", "-am", "strict")
	l.must("trust")

	hostSwitches := func() {
		t.Helper()
		for _, branch := range []string{"loose", "strict"} {
			l.git("switch", branch)
			l.must("run", "--image", image, "true")
		}
	}
	const loosen = "git show loose:boxbuild.toml >boxbuild.toml"
	asked := func() {
		t.Helper()
		l.refuses(namesTrust, "pins", "list")
		require.NoError(t, os.Chtimes(filepath.Join(l.dir, "boxbuild.toml"), time.Now(), time.Now()))
		l.write("boxbuild.toml", l.read("boxbuild.toml"))
		l.refuses(namesTrust, "pins", "list")
	}
	restore := func() {
		l.git("restore", ".")
		l.must("run", "--image", image, "true")
	}
	hostSwitches()

	for _, from := range []laptop{l, parent} {
		from.must("run", "--image", image, "sh", "-c", "cd app; "+loosen)
		asked()
		restore()
	}

	process, end := l.start(loosen, "--image", image)
	asked()
	require.NoError(t, process.Kill())
	end()
	asked()
	parent.must("run", "true")
	asked()
	restore()
	hostSwitches()

	// The box puts back the file that it started with, after a stricter one was approved.
	l.git("switch", "loose")
	l.must("sandbox", "create", "loosening", "--image", image, "--repo", "app=.")
	defer l.must("sandbox", "destroy", "loosening")
	l.must("sandbox", "start", "loosening")
	l.git("switch", "strict")
	l.must("trust")
	l.must("sandbox", "exec", "loosening", "--", "sh", "-c", "cd app; "+loosen)
	asked()
	l.must("sandbox", "stop", "loosening", "--grace", "0")
	asked()
	restore()
	hostSwitches()
}
