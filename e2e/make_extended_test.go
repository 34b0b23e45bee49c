//go:build extended

package e2e

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// The machine is this one, with its system folders copied on write, so nothing of the set-up lasts.
func TestExtendedSetupServesAUserWithSudoAndNoAptLists(t *testing.T) {
	testbox.Long(t)
	const machine = `mount -t tmpfs -o mode=755 disk "$0"
		for dir in etc usr var; do
			mkdir "$0/$dir" "$0/$dir.work"
			mount -t overlay -o "lowerdir=/$dir,upperdir=$0/$dir,workdir=$0/$dir.work" overlay "/$dir"
		done
		mount -t tmpfs docker /var/lib/docker
		mount -t tmpfs buildkit /var/lib/buildkit
		mkdir -p "$0/box/bin"; cp -R scripts go.mod "$0/box"; cd "$0/box"
		printf '#!/bin/sh\ndocker version >/dev/null && printf "[%%s]" "$@"\n' >bin/boxbuild; chmod +x bin/boxbuild
		{ apt-get update; apt-get install -y sudo; apt-get remove -y git; } >&2
		rm -rf /var/lib/apt/lists/*
		useradd -m -d "$0/home" newcomer; chown -R newcomer .
		echo 'newcomer ALL=(ALL:ALL) ALL' >/etc/sudoers.d/newcomer
		user="setpriv --reuid newcomer --regid newcomer --clear-groups env HOME=$0/home PATH=/usr/bin:/bin"

		$user scripts/setup.sh git 2>&1 && exit 1
		echo 'newcomer ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer
		$user scripts/setup.sh git 2>&1
		/usr/bin/git --version

		unshare --net sh -ec 'mount -t tmpfs -o mode=755 run /run; ip link set lo up
			$1 scripts/setup.sh daemons; echo again; $1 scripts/setup.sh daemons
			$1 scripts/run.sh echo "it'\''s \$HOME"; echo
			$1 BUILDKIT_HOST=unix:///elsewhere PATH="$PATH" scripts/as-root.sh sh -c "id -un; echo \$HOME"' sh "$user" 2>&1`
	cmd := exec.CommandContext(t.Context(), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", machine, daemons.PublicDir(t))
	cmd.Dir = testbox.Root(t)
	out := testbox.Run(t, cmd)
	require.Zero(t, out.Code, "%s\n%s", out.Stdout, out.Stderr)
	for _, said := range []string{
		"run this, then try again: sudo apt-get update;", "using sudo to install git", "git version",
		"using sudo to start Docker", "using sudo to add newcomer to the group docker", "again\n[run]", "[echo][it's $HOME]", "root\n/root\n",
	} {
		assert.Contains(t, out.Stdout, said)
	}
}
