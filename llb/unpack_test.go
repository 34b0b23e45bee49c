package llb

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// packages builds .debs with what is hard to unpack. Each of its arguments is a name and a script that fills the package.
const packages = `
while [ $# -gt 0 ]; do
	mkdir -p "$1/DEBIAN" "$1/usr/share/doc/$1" "$1/usr/bin"
	printf 'Package: %s\nVersion: 1\nArchitecture: %s\nMaintainer: nobody\nDescription: a test\n with two lines\n' "$1" "$(dpkg --print-architecture)" >"$1/DEBIAN/control"
	(cd "$1" && eval "$2" && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
	dpkg-deb -Zxz --build "$1" "$1.deb" >/dev/null
	shift 2
done`

// describe prints all that a root holds, once dpkg has set its packages up.
const describe = `
dpkg --root "$1" --log /dev/null --configure --pending >/dev/null
cd "$1"
cat var/lib/dpkg/status var/lib/dpkg/info/* var/lib/dpkg/triggers/File var/lib/dpkg/triggers/named
find usr etc/*.conf var/lib/dpkg/info ! -type d -printf '%p %y %m %U:%G %n %s %l\n' -o -printf '%p %m %U:%G\n' | sort
find usr etc/*.conf -type f -exec md5sum {} + | sort`

type unpackLab struct {
	t   *testing.T
	dir string
}

func newUnpackLab(t *testing.T, namesAndScripts ...string) unpackLab {
	if testing.Short() {
		t.Skip("it needs root and dpkg")
	}
	l := unpackLab{t, t.TempDir()}
	l.must(packages, namesAndScripts...)
	return l
}

func (l unpackLab) sh(script string, args ...string) (string, error) {
	steps, err := filepath.Abs("steps")
	require.NoError(l.t, err)
	cmd := exec.CommandContext(l.t.Context(), "sh", append([]string{"-ec", "umask 022\n" + script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = l.dir, append(os.Environ(), "SOURCE_DATE_EPOCH=7", "STEPS="+steps, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (l unpackLab) must(script string, args ...string) string {
	out, err := l.sh(script, args...)
	require.NoError(l.t, err, out)
	return out
}

const unpackOurs = `mkdir -p ours; python3 -B "$STEPS/unpack_debs.py" ours "$STEPS/dpkg.cfg" "$@"`

func TestUnpackingGivesWhatDpkgGives(t *testing.T) {
	l := newUnpackLab(t,
		"first", `echo 'Multi-Arch: same' >>DEBIAN/control
			mkdir etc && echo a=1 >etc/first.conf
			printf '/etc/first.conf\nremove-on-upgrade /etc/older.conf\n' >DEBIAN/conffiles
			printf '# a comment\ninterest named\ninterest-noawait /usr/watched\n' >DEBIAN/triggers
			mkdir -m 2770 usr/shared && chgrp 42 usr/shared
			head -c 700000 /dev/urandom >usr/bin/large && chgrp 42 usr/bin/large && chmod 2755 usr/bin/large
			: >'usr/bin/empty é' && ln 'usr/bin/empty é' usr/bin/same && ln -s /usr/bin/large usr/bin/link
			echo yes >usr/share/doc/first/copyright && echo no >usr/share/doc/first/README && ln -s first usr/share/doc/alias`,
		"second", `mkdir -p usr/shared usr/share/man/man1 && echo no >usr/share/man/man1/second.1 && echo 2 >usr/shared/file`)

	l.must(unpackOurs, "first.deb")
	l.must(unpackOurs, "second.deb")
	assert.Equal(t, "7", strings.TrimSpace(l.must(`find ours/usr ours/var/lib/dpkg -printf '%Ts\n' | sort -u`)))

	l.must(`mkdir -p theirs/var/lib/dpkg && : >theirs/var/lib/dpkg/status
		set -f
		dpkg --root theirs --log /dev/null $(sed -n 's/^path-/--&/p' "$STEPS/dpkg.cfg") --unpack first.deb second.deb`)
	assert.Equal(t, l.must(describe, "theirs"), l.must(describe, "ours"))
}

func TestUnpackingRefusesTwoPackagesWithOneFile(t *testing.T) {
	for _, other := range []string{"echo b >usr/bin/tool", "mkdir usr/bin/tool"} {
		l := newUnpackLab(t, "one", "ln -s .. usr/bin/tool", "other", other)
		out, err := l.sh(unpackOurs, "one.deb", "other.deb")
		require.Error(t, err)
		assert.Regexp(t, "^two packages have /usr/bin/tool, .* add it in boxbuild.toml\n$", out)
	}
}
