package apt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

// stanzas expands lines such as "a 1.0; Depends: b" to the control format.
func stanzas(lines ...string) string {
	var b strings.Builder
	for _, line := range lines {
		fields := strings.Split(line, "; ")
		name, version, _ := strings.Cut(fields[0], " ")
		fmt.Fprintf(&b, "Package: %s\nVersion: %s\nArchitecture: amd64\nFilename: pool/%[1]s_%[2]s.deb\nSize: 1\nSHA256: %064[3]x\n", name, version, 1)
		b.WriteString("Status: install ok installed\n")
		for _, field := range fields[1:] {
			b.WriteString(field + "\n")
		}
		b.WriteString("\n")
	}
	return b.String()
}

func indexOf(t require.TestingT, lines ...string) *Index {
	packages, err := parsePackages(strings.NewReader(stanzas(lines...)), &origin{archive: pins.Debian, snapshot: "20260101T000000Z"})
	require.NoError(t, err)
	return newIndex("the test index", "amd64", packages)
}

func names(list string) []pins.AptPackage {
	var all []pins.AptPackage
	for name := range strings.FieldsSeq(list) {
		all = append(all, pins.AptPackage(name))
	}
	return all
}

func summary(debs []pins.Deb) string {
	var parts []string
	for _, d := range debs {
		parts = append(parts, fmt.Sprintf("%s=%s", d.Name, d.Version))
	}
	return strings.Join(parts, " ")
}

func TestResolve(t *testing.T) {
	for _, tc := range []struct {
		name    string
		index   []string
		request string
		want    string
		wantErr string
	}{
		{name: "Pre-Depends count and Recommends do not",
			index:   []string{"a 1; Pre-Depends: b; Depends: c:any; Recommends: d", "b 1", "c 1", "d 1"},
			request: "a", want: "a=1 b=1 c=1"},
		{name: "a real package comes before a provider",
			index:   []string{"foo-extra 9; Provides: foo; Priority: required", "foo 1", "a 1; Depends: foo"},
			request: "a", want: "a=1 foo=1"},
		{name: "a request takes the real package even if a provider is chosen",
			index:   []string{"extra 9; Provides: foo; Essential: yes", "foo 1"},
			request: "foo", want: "extra=9 foo=1"},
		{name: "what is requested settles an alternative",
			index:   []string{"a 1; Depends: x | y", "x 1", "y 1"},
			request: "a y", want: "a=1 y=1"},
		{name: "alternatives go from left to right",
			index:   []string{"a 1; Depends: gone | y (>= 2) | z | x", "x 1", "y 1", "z 1"},
			request: "a", want: "a=1 z=1"},
		{name: "the awk is the most basic one",
			index: []string{"gawk 1; Provides: awk; Priority: optional", "mawk 1; Provides: awk; Priority: required"},
			want:  "mawk=1"},
		{name: "the highest version wins in any order",
			index:   []string{"a 1.9", "a 1.10", "b 1:0.1", "b 2", "c 1~rc1", "c 1"},
			request: "a b c", want: "a=1.10 b=1:0.1 c=1"},
		{name: "only a versioned Provides meets a bound",
			index:   []string{"a 1; Depends: v (>= 2)", "p 5; Provides: v", "q 5; Provides: v (= 1)", "r 1; Provides: v (= 2)"},
			request: "a", want: "a=1 r=1"},
		{name: "a conflict moves on to the next alternative",
			index:   []string{"a 1; Depends: x | y, z", "x 1; Depends: deep", "deep 1", "y 1", "z 1; Conflicts: deep"},
			request: "a", want: "a=1 y=1 z=1"},
		{name: "Breaks heeds its bound",
			index:   []string{"a 1; Breaks: x (<< 2), y (<< 2); Depends: x | y", "x 1", "y 2"},
			request: "a", want: "a=1 y=2"},
		{name: "a package does not conflict with itself",
			index:   []string{"a 1; Provides: mta; Conflicts: mta"},
			request: "a", want: "a=1"},
		{name: "a bounded conflict spares a Provides without a version",
			index:   []string{"a 1; Conflicts: v (<< 9)", "b 1; Provides: v"},
			request: "a b", want: "a=1 b=1"},
		{name: "an exact dependency takes a lower version",
			index:   []string{"lib 2", "lib 1", "z 1; Depends: lib (= 1)"},
			request: "lib z", want: "lib=1 z=1"},
		{name: "a cycle ends",
			index:   []string{"a 1; Depends: b", "b 1; Pre-Depends: a"},
			request: "a", want: "a=1 b=1"},
		{name: "a folded field is read whole",
			index:   []string{"a 1; depends: b,\n c\n  (>= 1)", "b 1", "c 1"},
			request: "a", want: "a=1 b=1 c=1"},

		{name: "unknown", request: "nope", wantErr: `"nope" is not in the test index for amd64`},
		{name: "virtual", index: []string{"b 1; Provides: v", "a 1; Provides: v"}, request: "v", wantErr: "provides it (a, b)"},
		{name: "unmet", index: []string{"a 1; Depends: b", "b 1; Depends: x | y"}, request: "a",
			wantErr: "a needs b needs x | y, which no package is or provides"},
		{name: "too old", index: []string{"a 1; Depends: b (>> 1)", "b 1"}, request: "a",
			wantErr: "a needs b (>> 1), but there is only b 1"},
		{name: "another architecture", index: []string{"a 1; Depends: b:i386", "b 1"}, request: "a", wantErr: "needs b:i386"},
		{name: "two providers that exclude each other",
			index: []string{"a 1; Provides: mta; Conflicts: mta", "b 1; Provides: mta"}, request: "a b",
			wantErr: "b is wanted, but b 1 conflicts with a 1 (a is wanted)"},
		{name: "a path out of the archive", index: []string{"a 1; Filename: ../../x.deb"}, request: "a", wantErr: "malformed Filename"},
		{name: "no hash", index: []string{"a 1; SHA256:"}, request: "a", wantErr: "malformed SHA256"},
		{name: "an escape in a field", index: []string{"a 1; Depends: \x1b[2J"}, request: "a", wantErr: `"\x1b[2J"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			debs, err := indexOf(t, tc.index...).Resolve(Request{Daily: names(tc.request)})
			if tc.wantErr != "" {
				require.ErrorContains(t, err, tc.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tc.want, summary(debs))
			assert.Empty(t, CheckClosure(debs, nil))
		})
	}
}

func TestStages(t *testing.T) {
	debs, err := indexOf(t,
		"dpkg 1; Essential: yes; Pre-Depends: libc; Depends: awk", "libc 1", "gawk 1; Provides: awk", "mawk 1; Provides: awk; Priority: required",
		"python 1; Depends: libc, certs", "certs 1", "git 1; Depends: pager", "pager 1",
	).Resolve(Request{Python: names("python"), Required: names("git certs"), Daily: names("gawk pager")})
	require.NoError(t, err)
	got := map[pins.Stage][]pins.AptPackage{}
	for _, d := range debs {
		got[d.Stage] = append(got[d.Stage], d.Name)
	}
	assert.Equal(t, map[pins.Stage][]pins.AptPackage{
		pins.StageEssential: names("dpkg libc mawk"), pins.StagePython: names("certs python"),
		pins.StageRequired: names("git pager"), pins.StageDaily: names("gawk"),
	}, got)
	assert.Equal(t, "libc, awk", debs[1].Depends)

	assert.Empty(t, Unneeded(debs, names("python git gawk")))
	assert.Equal(t, names("git pager"), Unneeded(debs, names("python gawk")))
	debs[0].Stage = pins.StageDaily
	assert.Equal(t, []UnmetDependency{{"python", "certs"}}, CheckClosure(debs, nil), "a dependency must not come in a later stage")
	assert.Empty(t, CheckClosure(debs[1:], []byte(stanzas("certs 1"))))
}

func TestKeep(t *testing.T) {
	lock, err := indexOf(t, "a 1; Depends: lib (= 1), x | y", "lib 1", "y 1", "other 1").Resolve(Request{Daily: names("a other")})
	require.NoError(t, err)
	later := indexOf(t, "a 2; Depends: lib (= 2), x | y", "lib 2", "x 1", "y 2", "small 2; Depends: lib", "demanding 1; Depends: lib (>= 2)")
	for request, want := range map[string]string{
		"a other":           "a=1 lib=1 other=1 y=1",
		"a other small":     "a=1 lib=1 other=1 small=2 y=1",
		"other":             "other=1",
		"a other demanding": "a=2 demanding=1 lib=2 other=1 y=1",
	} {
		debs, err := later.Resolve(Request{Daily: names(request), Keep: lock})
		require.NoError(t, err)
		assert.Equal(t, want, summary(debs), request)
	}

	_, err = indexOf(t, "lib 0.5", "old 1; Depends: lib (<< 1)").Resolve(Request{Daily: names("old"), Keep: lock})
	assert.ErrorContains(t, err, "there is only lib 1", "a stale mirror must not downgrade a lock")
}

func TestADroppedVersionHasItsSuccessorsConflicts(t *testing.T) {
	lock, err := indexOf(t, "a 1; Depends: lib", "lib 1").Resolve(Request{Daily: names("a")})
	require.NoError(t, err)
	later := indexOf(t, "a 2; Depends: lib; Conflicts: x; Breaks: lib (<< 2)", "lib 2", "x 1", "y 1", "new 1; Depends: x | y")
	debs, err := later.Resolve(Request{Daily: names("a new"), Keep: lock})
	require.NoError(t, err)
	assert.Equal(t, "a=1 lib=1 new=1 y=1", summary(debs))
	_, err = later.Resolve(Request{Daily: names("a x"), Keep: lock})
	assert.ErrorContains(t, err, "x 1 conflicts with a 1")
}

func TestInstalled(t *testing.T) {
	base := []byte(stanzas("libc 1", "libc-bin 1; Depends: libc (= 1)", "bash 1", "gone 1; Status: deinstall ok config-files"))
	ix := indexOf(t, "libc 2", "libc-bin 2; Depends: libc (= 2)", "bash 2; Essential: yes", "gone 1",
		"tool 1; Depends: libc, bash, gone", "libc-dev 2; Depends: libc (= 2)", "rival 1; Conflicts: bash")

	debs, err := ix.Resolve(Request{Installed: base, Daily: names("tool bash")})
	require.NoError(t, err)
	assert.Equal(t, "gone=1 tool=1", summary(debs))

	debs, err = ix.Resolve(Request{Installed: base, Required: names("libc-dev")})
	require.NoError(t, err)
	assert.Equal(t, "libc=2 libc-bin=2 libc-dev=2", summary(debs), "an upgrade takes along what it would break")
	assert.Empty(t, CheckClosure(debs, base))

	_, err = ix.Resolve(Request{Installed: base, Daily: names("rival")})
	assert.ErrorContains(t, err, "rival 1 conflicts with bash 1")
}

func TestADeadEndSkipsUnrelatedChoices(t *testing.T) {
	// Taking back the choices one by one would need 2^60 attempts.
	index := []string{"z 1; Depends: missing"}
	request := "z"
	for i := range 60 {
		index = append(index, fmt.Sprintf("a%d 1; Depends: x%[1]d | y%[1]d", i), fmt.Sprintf("x%d 1", i), fmt.Sprintf("y%d 1", i))
		request += fmt.Sprintf(" a%d", i)
	}
	_, err := indexOf(t, index...).Resolve(Request{Daily: names(request)})
	assert.ErrorContains(t, err, "z needs missing")
}

func TestTheSearchIsBounded(t *testing.T) {
	// Thirteen pigeons do not fit twelve holes, and no search of this kind sees that quickly.
	var index []string
	request := ""
	for pigeon := range 13 {
		for hole := range 12 {
			index = append(index, fmt.Sprintf("p%d-h%d 1; Provides: seat%[1]d, hole%[2]d; Conflicts: hole%[2]d", pigeon, hole))
		}
		index = append(index, fmt.Sprintf("p%d 1; Depends: seat%[1]d", pigeon))
		request += fmt.Sprintf(" p%d", pigeon)
	}
	_, err := indexOf(t, index...).Resolve(Request{Daily: names(request)})
	assert.ErrorContains(t, err, "no solution after")
}
