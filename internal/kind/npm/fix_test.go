package npm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

func TestEachCopyGoesToTheLowestFixAboveIt(t *testing.T) {
	f := fixes{"a": {"0.2.4", "3.1.3", "9.0.6", "9.1.1"}}
	for version, lacking := range map[string][]string{
		"0.2.1": {"0.2.4"}, "0.2.4": nil, "0.3.0": {"3.1.3"}, "3.1.3-rc.1": {"3.1.3"}, "3.1.3": nil, "3.2.0": nil,
		"5.0.0": {"9.1.1", "9.0.6"}, "9.0.6": {"9.1.1"}, "10.0.0": nil,
	} {
		assert.Equal(t, lacking, f.above("a", version), version)
	}
	assert.Nil(t, f.above("b", "1.0.0"))
}

func TestAnAuditsFixLeavesEarlierMajorsAlone(t *testing.T) {
	locked := []string{"9.0.1", "3.1.5", "5.0.1", "3.1.2", "5.0.0"}
	assert.Equal(t, []string{"--fix", "npm:a@5.1.7", "--fix", "npm:a@3.1.2"}, fixArguments(pins.Artifact{Name: "a", Version: "5.0.1"}, locked)("5.1.7"))
	assert.Equal(t, []string{"--fix", "npm:a@3.1.3"}, fixArguments(pins.Artifact{Name: "a", Version: "3.1.2"}, locked)("3.1.3"))
}

func TestOnlyAFixsOwnVersionMayBeYoung(t *testing.T) {
	j := &kind.Job{Cutoff: time.Now().AddDate(0, 0, -3)}
	old, young := time.Now().AddDate(0, -1, 0), time.Now()
	dates := map[string]time.Time{"1.2.0": young, "1.3.0": young, "1.9.0-rc.1": old, "1.9.0": old, "1.10.0": old, "2.1.0": young, "junk": old}
	take := func(version string) (string, error) {
		return ReleaseForFix(j, pins.Fix{Kind: pins.KindNPM, Name: "a", Version: version}, dates, func(v string) time.Time { return dates[v] })
	}
	for fix, want := range map[string]string{"1.2.0": "1.2.0", "1.2.1": "1.9.0", "1.9.0-rc.1": "1.9.0-rc.1"} {
		taken, err := take(fix)
		require.NoError(t, err)
		assert.Equal(t, want, taken, fix)
	}
	for fix, want := range map[string]string{"2.0.0": "--fix npm:a@2.1.0`", "3.0.0": "no a at or above 3.0.0"} {
		_, err := take(fix)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnExactVersionIsRewrittenInItsOwnForm(t *testing.T) {
	for text, rewritten := range map[string]string{
		"a@1.2.3": "a@2.0.0", "@s/a@=v1.2.3-rc.1": "@s/a@2.0.0", "old@npm:@s/a@1.2.3": "old@npm:@s/a@2.0.0",
		"a": "", "a@1.2": "", "a@^1.2.3": "", "a@1.2.3 || 1.2.4": "", "old@npm:a": "",
	} {
		s, err := parseSpec(text)
		require.NoError(t, err)
		if _, _, exact := s.exact(); assert.Equal(t, rewritten != "", exact, text) && exact {
			assert.Equal(t, rewritten, s.withVersion("2.0.0"))
		}
	}
}

func TestABundledCopyThatLacksAFixIsNamed(t *testing.T) {
	a, err := parseOutput(tool, []byte(output))
	require.NoError(t, err)
	l := &locker{Job: &kind.Job{}, fixes: fixes{"inside": {"1.0.1"}}}
	assert.Empty(t, a.unfixed(l.fixes, l.rulesFor(tool)))
	l.warnOfBundled(tool, a.tree)
	require.Len(t, l.Warnings, 1)
	assert.Contains(t, l.Warnings[0], "npm:tool still has inside@1.0.0")
}
