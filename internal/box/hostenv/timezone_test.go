package hostenv

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
)

func TestTimeZone(t *testing.T) {
	home := bareHost(t)
	t.Setenv("TZDIR", home+"/zoneinfo")
	write(t, home+"/zoneinfo/Europe/Kiev", "TZif Kiev")
	write(t, home+"/copy", "TZif copy")
	write(t, home+"/secret", "no zone")
	require.NoError(t, os.Symlink(write(t, home+"/tz/2026a/zoneinfo/Asia/Tokyo", "TZif Tokyo"), home+"/link"))

	for _, c := range []struct{ tz, localTime, want, data string }{
		{"unset", "/link", "Asia/Tokyo", "TZif Tokyo"},
		{"unset", "/copy", contract.HostZone, "TZif copy"},
		{"unset", "/missing", "", ""},
		{"", "/link", "", ""},
		{"UTC", "/link", "", ""},
		{"Europe/Kiev", "/link", "Europe/Kiev", "TZif Kiev"},
		{":Europe/Kiev", "/link", "Europe/Kiev", "TZif Kiev"},
		{":" + home + "/link", "/copy", "Asia/Tokyo", "TZif Tokyo"},
		{"<+03>-3", "/link", "<+03>-3", ""},
		{"../copy", "/link", "../copy", ""},
		{home + "/secret", "/link", home + "/secret", ""},
	} {
		t.Setenv("TZ", c.tz)
		if c.tz == "unset" {
			require.NoError(t, os.Unsetenv("TZ"))
		}
		s := Settings{Env: map[string]string{}}
		s.addTimeZone(home + c.localTime)
		assert.Equal(t, c.want, s.Env["TZ"], c)
		assert.Equal(t, c.data, string(s.TimeZone), c)
	}
	assert.Equal(t, "TZif Kiev", string(collect(t, Options{Assignments: []string{"TZ=Europe/Kiev"}}).TimeZone))
}

func TestACopiedZoneIsNamedByItsContent(t *testing.T) {
	home := bareHost(t)
	t.Setenv("TZDIR", home+"/zoneinfo")
	write(t, home+"/zoneinfo/zone.tab", "# code place Asia/Seoul\nNO\t+5955+01045\tEurope/Oslo\nUA\t+5026+03031\tEurope/Kyiv\tmost of Ukraine\n")
	for name, data := range map[string]string{"Europe/Oslo": "TZif Oslo", "Europe/Kyiv": "TZif Kyiv", "UTC": "TZif UTC"} {
		write(t, home+"/zoneinfo/"+name, data)
	}
	for data, want := range map[string]string{"TZif Kyiv": "Europe/Kyiv", "TZif UTC": ""} {
		t.Setenv("TZ", ":"+write(t, home+"/copy", data))
		s := Settings{Env: map[string]string{}}
		s.addTimeZone(localTime)
		assert.Equal(t, want, s.Env["TZ"], data)
	}
}
