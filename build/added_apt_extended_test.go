//go:build extended

package build

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const popularPackages = `
	bash-completion cmake cron default-jre-headless fd-find fontconfig gdb gettext git-lfs gnupg graphviz htop
	iproute2 iputils-ping libpq-dev libxml2-dev locales man-db mariadb-client netcat-openbsd nginx nodejs openssh-server
	php-cli pipx postgresql redis-server rsync ruby sqlite3 ssl-cert strace sudo tmux tree tzdata-legacy vim wget zip zsh`

func TestExtendedPopularAptPackagesAreReproducible(t *testing.T) {
	b := newBench(t)
	lock := b.lockApt(popularPackages)
	b.buildLock(lock)
	report := b.verifyLock(lock, true)
	for _, d := range report.Differences {
		t.Errorf("%s: %s %s: wanted %s, found %s", d.Check, d.Pin, d.Path, d.Wanted, d.Found)
	}
	assert.True(t, report.OK())
	t.Log(report.Checks)
}
