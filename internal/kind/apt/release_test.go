package apt

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPinnedKeyringsHoldTheArchiveKeys(t *testing.T) {
	for box, want := range map[string][]string{
		"debian-13": {
			"04B54C3CDCA79751B16BC6B5225629DF75B188BD", // archive
			"5E04A1E3223A19A20706E20F9904613D4CCE68C6", // security archive
			"41587F7DB8C774BCCF131416762F67A0B2C39DE4", // stable release
		},
		"ubuntu-24.04": {"F6ECB3762474EDA9D21B7022871920D1991BC93C"},
	} {
		keys, err := parseKeyring(distributions[box].keyring)
		require.NoError(t, err)
		var got []string
		for _, key := range keys {
			got = append(got, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
		}
		assert.Subset(t, got, want)
	}
}

func TestWhichSuiteAReleaseIsOf(t *testing.T) {
	assert.True(t, (&release{suite: "stable", codename: "trixie"}).isOf("trixie"))
	assert.True(t, (&release{suite: "stable-updates", codename: "trixie-updates"}).isOf("trixie-updates"))
	assert.True(t, (&release{suite: "noble-updates", codename: "noble"}).isOf("noble-updates"))
	assert.False(t, (&release{suite: "noble-proposed", codename: "noble"}).isOf("noble"))
}

func FuzzRelease(f *testing.F) {
	f.Add([]byte("Suite: s\nDate: Sat, 1 Nov 2026 09:15:44 UTC\nSHA256:\n " + strings.Repeat("a", 64) + " 12 main/Packages\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := parseRelease(data); err == nil {
			for _, file := range r.files {
				require.Regexp(t, sha256Syntax(), file.sha256, "the hash names a file in the cache")
			}
		}
	})
}

func FuzzPackages(f *testing.F) {
	f.Add([]byte(stanzas("a 1:1.0+ds-1; Depends: b:any (>= 1) | c,\n d; Breaks: e", "b 2; Provides: d (= 1); Essential: yes")))
	f.Fuzz(func(t *testing.T, data []byte) {
		packages, err := parsePackages(bytes.NewReader(data), &origin{})
		if err != nil {
			return
		}
		if debs, err := newIndex("fuzz", "amd64", packages).Resolve(Request{Daily: names("a")}); err == nil {
			require.NotContains(t, fmt.Sprint(debs), "\x1b")
		}
	})
}

func FuzzRelations(f *testing.F) {
	f.Add("a:any (>= 1:2~3) | b:i386, c(<<2),")
	f.Fuzz(func(t *testing.T, field string) {
		choices, _ := parseRelations(field, "amd64")
		for _, c := range choices {
			again, err := parseRelations(c.String(), "amd64")
			require.NoError(t, err)
			require.Equal(t, []choice{c}, again)
		}
	})
}
