package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

const namingProject = `harness = "box/harness"
[files]
"/etc/team" = "box/etc"
[run]
network = "none"
`

// namingLaptop has an approved project that names a folder of files and a harness.
func namingLaptop(t *testing.T) laptop {
	l := newLaptop(t, "boxbuild.toml", namingProject, "box/notes", "", "motd", "hello\n",
		"box/etc/pip.conf", "[global]\n", "box/harness/install.sh", "#!/bin/bash\ntrue\n")
	require.NoError(t, os.Symlink("../../motd", filepath.Join(l.dir, "box/etc/motd")))
	l.must("trust")
	l.must("pins", "update")
	l.write("boxbuild.lock", l.read("boxbuild.lock"))
	return l
}

// A mount over one of them would stop git halfway through a checkout.
func TestTrustAloneGuardsTheProjectsFiles(t *testing.T) {
	t.Parallel()
	image, l := testbox.Image(t), namingLaptop(t)
	const replace = `for f in boxbuild.toml boxbuild.lock box/etc/pip.conf motd box/harness/install.sh; do cp $f new; mv -f new $f; done
		mv box aside; mv aside box`
	l.must("run", "--image", image, "sh", "-ec", replace)

	l.must("sandbox", "create", "writable-project", "--image", image, "--repo", "app=.")
	defer l.must("sandbox", "destroy", "writable-project")
	l.must("sandbox", "start", "writable-project")
	l.must("sandbox", "exec", "writable-project", "--", "sh", "-ec", "cd /workspace/app; "+replace)
	l.must("pins", "list")
	l.must("sandbox", "exec", "writable-project", "--", "sed", "-i", "s/none/open/", "/workspace/app/boxbuild.toml")
	l.refuses(namesTrust, "pins", "list")
}

func TestTrustCoversWhereAMountLeads(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	outer := newLaptop(t, "app/boxbuild.toml", "[run]\nmounts = [\"../common/data:/data:ro\"]\n",
		"common/data/file", "data", "private/data/file", "private")
	require.NoError(t, os.Chmod(filepath.Join(outer.dir, "common"), 0o777))
	l := laptop{t, filepath.Join(outer.dir, "app")}
	assert.Contains(t, l.must("trust"), "/common/data")
	l.must("pins", "update")
	assert.Equal(t, "data", l.must("run", "--user", "1000", "sh", "-c", "! touch /data/file && cat /data/file"))

	outer.must("run", "sh", "-ec", "mv common aside; ln -s private common")
	l.refuses(namesTrust, "run", "cat", "/data/file")
	assert.Regexp(t, `! now: /data in the box is the host's \S+/private/data`, l.must("trust"))
}

func TestTrustGivesABoxNothingForWhatItWrites(t *testing.T) {
	t.Parallel()
	image, l := testbox.Image(t), namingLaptop(t)
	inBox := func(script string) { l.must("run", "--image", image, "sh", "-ec", script) }
	outside := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(outside, []byte("not the project's"), 0o644))

	for name, script := range map[string]string{
		"boxbuild.toml":          "sed -i s/none/open/ boxbuild.toml",
		"boxbuild.lock":          "echo '# more' >>boxbuild.lock",
		"motd":                   "echo changed >motd",
		"box/harness/install.sh": "echo false >>box/harness/install.sh",
		"box/etc/pip.conf":       "ln -sf " + outside + " box/etc/pip.conf",
	} {
		before := l.read(name)
		inBox(script)
		l.refuses(namesTrust, "run", "true")
		l.refuses(namesTrust, "pins", "update")
		require.NoError(t, os.Remove(filepath.Join(l.dir, name)))
		l.write(name, before)
	}
	// Neither a tool's droppings nor autocrlf is a change.
	l.write("box/harness/__pycache__/a.pyc", "")
	l.write("box/etc/pip.conf", "[global]\r\n")
	l.must("pins", "list")

	// Not even an approval lets a path out of the project.
	inBox("ln -s " + outside + " box/etc/secret")
	l.must("trust")
	l.refuses("leads out of the project", "pins", "update")
	l.write("boxbuild.toml", "[files]\n\"/etc/secret\" = \"../secret\"\n")
	l.must("trust")
	l.refuses("leads out of the project", "pins", "update")

	bare := newLaptop(t)
	bare.must("run", "sh", "-c", "touch boxbuild.toml")
	bare.refuses(namesTrust, "run", "true")
}
