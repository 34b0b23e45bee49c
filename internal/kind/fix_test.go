package kind

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func TestParseFix(t *testing.T) {
	for text, want := range map[string]pins.Fix{
		"python:zope.interface@1!2.0.post1": {Kind: pins.KindPython, Name: "zope.interface", Version: "1!2.0.post1"},
		" npm:@babel/core@7.0.0-rc.1":       {Kind: pins.KindNPM, Name: "@babel/core", Version: "7.0.0-rc.1"},
		"conda:_openmp_mutex@4.5":           {Kind: pins.KindConda, Name: "_openmp_mutex", Version: "4.5"},
		"opencode:claude@2.1.0":             {Kind: pins.KindAgent, Name: "claude", Version: "2.1.0"},
		"agent:claude@2.1.0":                {Kind: pins.KindAgent, Name: "claude", Version: "2.1.0"},
	} {
		fix, err := ParseFix(text)
		require.NoError(t, err)
		assert.Equal(t, want, fix)
		assert.Equal(t, strings.Replace(strings.TrimSpace(text), "opencode:", "agent:", 1), fix.String())
	}
	for text, want := range map[string]string{
		"": fixForm, "urllib3@2": fixForm, "python:urllib3==2": fixForm, "npm:@babel/core": fixForm, "npm:a@": fixForm,
		"python:--index-url@1": fixForm, "conda:a b@1": fixForm, "npm:../a@1": fixForm, "python:@a/b@1": fixForm,
		"npm:a@^1": "no range", "npm:a@latest": "no range", "python:a@1;b": "no range", "python:a@1\nb": "no range",
		"apt:curl": "`boxbuild pins update apt`", "apt:curl@1:8.1~b": "`boxbuild pins update apt`", "file:/a@1": "change its entry",
		"pypi:a@1": "choose python", "npm:" + strings.Repeat("a", maxFix) + "@1": "over the limit",
	} {
		_, err := ParseFix(text)
		assert.ErrorIs(t, err, ErrInvalid, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestASuggestedCommandKeepsTheOtherFixes(t *testing.T) {
	fixes := func(given string) (all []pins.Fix) {
		for text := range strings.FieldsSeq(given) {
			fix, err := ParseFix(text)
			require.NoError(t, err)
			all = append(all, fix)
		}
		return all
	}
	j := &Job{AllFixes: fixes("python:a@1 conda:a@1 npm:a@1.0.1")}
	assert.Equal(t, "`boxbuild pins update --fix conda:a@1,npm:a@1.0.1,python:a@2,npm:a@2.0.1`", j.FixCommand(fixes("python:a@2 npm:a@2.0.1")...))
	assert.Equal(t, "`boxbuild pins update --fix 'python:a@1!2'`", (&Job{}).FixCommand(fixes("python:a@1!2")...))
}
