package build

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/pins"
)

// lockApt locks the stock box with more packages from the mirror.
func (b *bench) lockApt(names string) pins.Lock {
	d := pins.Declared()
	for name := range strings.FieldsSeq(names) {
		_, err := apt.Kind.Declare(&d, name)
		require.NoError(b.t, err)
	}
	resolved, err := b.Resolve(b.t.Context(), d, ResolveOptions{From: pins.Locked()})
	require.NoError(b.t, err)
	b.t.Logf("%d pins changed; warnings: %q", len(resolved.Changes), resolved.Warnings)
	return resolved.Lock
}

// withOwnDeb adds a package that no mirror has, by way of the download cache.
func (b *bench) withOwnDeb(lock pins.Lock, p apttest.Package) pins.Lock {
	archive := apttest.New(b.t, apttest.Options{}, p)
	deb := archive.Pin(p.Name)
	deb.Stage = pins.StageAdded
	fetcher, err := fetch.New(fetch.Options{Sources: new(archive.Sources())})
	require.NoError(b.t, err)
	_, err = fetcher.Get(b.t.Context(), apt.Kind.Input(pins.Box{Debs: []pins.Deb{deb}}.Downloads()[0]))
	require.NoError(b.t, err)

	d := lock.Declaration
	_, err = apt.Kind.Declare(&d, p.Name)
	require.NoError(b.t, err)
	lock = lock.For(d)
	for i, box := range lock.Boxes {
		if len(box.Debs) > 0 {
			lock.Boxes[i].Debs = slices.SortedFunc(slices.Values(append(slices.Clone(box.Debs), deb)), func(a, b pins.Deb) int { return cmp.Compare(a.Name, b.Name) })
		}
	}
	return lock
}

func (b *bench) buildLock(lock pins.Lock) *Image {
	box, err := b.Select(b.t.Context(), lock, Choice{Harness: "starter"})
	require.NoError(b.t, err)
	image, err := b.build(box)
	require.NoError(b.t, err)
	return image
}

func (b *bench) verifyLock(lock pins.Lock, rebuild bool) *Report {
	report, err := b.Verify(b.t.Context(), lock.Declaration, lock, VerifyOptions{Choice: Choice{Harness: "starter"}, RequireImage: true, Rebuild: rebuild})
	require.NoError(b.t, err)
	require.NotNil(b.t, report.Image)
	return report
}

func TestAnAddedAptPackageIsOneSmallLayerOnTop(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	stock, err := b.build(b.plan("starter"))
	require.NoError(t, err)
	lock := b.lockApt("tree")
	image := b.buildLock(lock)
	layers := image.Platforms[0].DiffIDs
	assert.Equal(t, stock.Platforms[0].DiffIDs, layers[:len(layers)-1])
	assert.Contains(t, b.sh(image.Ref, "tree --version"), "tree v")
	assert.Empty(t, b.verifyLock(lock, false).Differences)

	history, err := b.store.Engine.ImageHistory(t.Context(), image.Ref)
	require.NoError(t, err)
	top := history.Items[0]
	t.Logf("%s: %d bytes", top.CreatedBy, top.Size)
	assert.Contains(t, top.CreatedBy, "the added packages")
	assert.Less(t, top.Size, int64(20e6))
}

// careless does what nobody foresaw: it makes keys in places and formats of its
// own, writes random files, and starts a service.
var careless = apttest.Package{
	Name: "careless", Depends: "openssl",
	Files: map[string]string{
		"/var/lib/heedless/README": "a folder of its own",
		"/etc/init.d/careless":     "#!/bin/sh\ntouch /var/lib/heedless/started\n",
	},
	Scripts: map[string]string{"postinst": `#!/bin/sh
set -e
cd /var/lib/heedless
openssl req -x509 -newkey ed25519 -nodes -subj /CN=careless -keyout one -out ../two
openssl pkey -in one -outform DER -out three
{ echo before; cat one; echo after; } >settings
openssl pkcs12 -export -inkey one -in ../two -passout pass:secret -out five
ssh-keygen -q -t ecdsa -N '' -f four
echo '# edited' >>/usr/bin/zcat; echo '#!/bin/sh' >/usr/bin/careless; rm /usr/bin/zmore
openssl rand -hex 8 | tee id >/etc/anonymous
[ -x /usr/sbin/policy-rc.d ] && /usr/sbin/policy-rc.d careless start || [ $? = 101 ] || /etc/init.d/careless start
`},
}

func TestAddedAptPackagesAreReproducibleAndHoldNoKey(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	lock := b.withOwnDeb(b.lockApt("postgresql default-jre-headless ssl-cert"), careless)
	ref := b.buildLock(lock).Ref

	assert.Equal(t, []string{"README", "id", "settings", "before", "after"},
		strings.Fields(b.sh(ref, "ls /var/lib/heedless | LC_ALL=C sort; cat /var/lib/heedless/settings; test ! -e /var/lib/two; test ! -e /usr/sbin/policy-rc.d")))
	assert.Regexp(t, `(?s)contains 1\d\d entries.*trustedCertEntry`, b.sh(ref, "keytool -list -cacerts -storepass changeit"))
	assert.Contains(t, b.sh(ref, `PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; cd "$TMPDIR"
		initdb -D data >/dev/null; echo 'select 6*7 as answer' | postgres --single -D data postgres`), `answer = "42"`)

	before, err := b.store.Find(t.Context(), ref)
	require.NoError(t, err)
	var differing []string
	for _, d := range b.verifyLock(lock, true).Differences {
		differing = append(differing, d.Check+", "+d.Pin+", "+d.Path)
	}
	// A key or a cluster would be here too, as each build makes another.
	assert.Equal(t, []string{"rebuild, layer apt: the added packages, /etc/anonymous", "rebuild, careless, /var/lib/heedless/id"}, differing)
	after, err := b.store.Find(t.Context(), ref)
	require.NoError(t, err)
	assert.Equal(t, before.ID, after.ID)
}
