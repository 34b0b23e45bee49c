package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// secretsOfAProject has one secret that git ignores, and others that it does not.
const secretsOfAProject = `repo .; mkdir frontend backend .aws; echo .env.local >.gitignore; echo URL=public >frontend/.env; echo main >backend/app.py
git add .; git commit -qm project
for f in .env.local backend/.env prod.env .npmrc .netrc .aws/credentials terraform.tfstate; do echo s3cret >$f; done
ssh-keygen -q -t ed25519 -N '' -f deploy`

const findSecrets = "! grep -rl -e s3cret -e 'PRIVATE KEY' . && cat frontend/.env"

func TestSecretFilesAreHiddenWithNoSetting(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(secretsOfAProject)
		stdout, stderr := box(findSecrets)
		assert.Equal(t, "URL=public\n", stdout)
		assert.Regexp(t, `^boxbuild: hidden from the box as secret: \.aws/credentials, \.env\.local, .* and 2 more \(.*!PATTERN.*\)\n$`, stderr)

		// No folder has become a mount point, across which nothing could be renamed.
		_, stderr = box("git mv backend/app.py app.py; git mv app.py backend/; git mv backend server; git add -A; git commit -qm moved; mv .aws aside")
		assert.Equal(t, "deploy.pub\nserver/app.py\ns3cret", h.sh("git show --format= --name-only; cat server/.env"), stderr)
	})
}

func TestTheNextRunHidesWhatABoxMovedOrStaged(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(secretsOfAProject)
	testbox.Must(t, h.box(`set -e; mv .aws aside; /usr/bin/git update-index --add --cacheinfo 100644,$(git rev-parse :backend/app.py),prod.env`))
	out := testbox.Run(t, h.box(findSecrets))
	assert.Equal(t, "URL=public\n", out.Stdout)
	assert.Empty(t, out.Stderr, "they were named at the first run")
}

func TestACloneGetsNoSecretFile(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(secretsOfAProject)
	run := h.box(findSecrets+"; git cat-file --batch-all-objects --batch | grep -ac -e s3cret -e 'PRIVATE KEY'; ls -A backend", "--clone", "c")
	run.Env = append(run.Env, "GIT_CONFIG_GLOBAL="+h.outside+"/gitconfig")
	out := testbox.Run(t, run)
	assert.Equal(t, "URL=public\n0\napp.py\n", out.Stdout, out.Stderr)
	assert.Contains(t, out.Stderr, "backend/.env")
}

func TestAPatternShowsASecretFile(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(`printf '[run]\nhide = ["!/.env"]\n' >boxbuild.toml; mkdir api; echo A=shown >.env; echo A=s3cret >api/.env`)
	assert.Equal(t, "A=shown", testbox.Must(t, runIn(t, h.dir, "--image", testbox.Image(t), "cat", ".env", "api/.env")))
}

func TestSecretFilesStayOutOfTheImage(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(`repo .; mkdir -p box harness; printf 'harness = "./harness"\n[files]\n"/opt/team" = "box"\n' >boxbuild.toml
echo fund=false >box/.npmrc; printf '#!/bin/bash\ntrue\n' >harness/install.sh; echo .env.local >.gitignore; git add .
echo s3cret | tee box/.env.local harness/.netrc >prod.env; ln -s ../prod.env box/linked`)
	l := laptop{t, h.dir}
	l.must("trust")
	out := testbox.Run(t, l.command("pins", "update"))
	require.Zero(t, out.Code, out.Stderr)
	for _, names := range []string{"box/.env.local, box/linked", "harness/.netrc"} {
		assert.Contains(t, out.Stdout+out.Stderr, "left out of the image as secret: "+names)
	}
	run := l.command("run", "sh", "-c", "ls -A /opt/team /opt/opencode-harness")
	run.Env = append(run.Env, "BOXBUILD_HARNESS=")
	assert.Equal(t, []string{"/opt/opencode-harness:", "install.sh", "/opt/team:", ".npmrc"}, strings.Fields(testbox.Must(t, run)))

	l.write("boxbuild.toml", "[files]\n\"/etc/app.env\" = \"prod.env\"\n")
	l.must("trust")
	l.refuses("prod.env is a secret file", "pins", "update")
}
