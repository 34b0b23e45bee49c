package clone

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSurveysTellWhatEachRunChanged(t *testing.T) {
	r := newRig(t, "put dir/c c; put secret s; commit second; put uncommitted u; put a edited", "secret")
	last := SurveyOf(r.origin.Start)
	for _, run := range [][2]string{
		{"true", ""},
		{"put a 2; put 'new\nline' n; rm b; put ignored i", "~a -b +new\nline"},
		{"commit all; git checkout -qb other", ""},
		{"put b b; put a edited; touch uncommitted", "~a +b"},
		{"git update-index --assume-unchanged a; put a hidden; chmod +x b", "~a ~b"},
		{"git update-index --no-assume-unchanged a; commit more; rm -r dir; ln -s . dir; rm b; put b/inner i", "-b +b/inner +dir -dir/c"},
		{"git reset -q --hard; git init -q nested; put nested/x x", "+b -b/inner -dir +dir/c"},
		{"rm -rf nested; git checkout -q main; put a theirs; commit theirs; ! git merge other", "~a"},
	} {
		r.inBox(run[0])
		var next bytes.Buffer
		require.NoError(t, TakeSurvey(t.Context(), last, r.run, nil, &next), run[0])
		changes, err := Survey(next.Bytes()).Since(last)
		require.NoError(t, err)
		var got []string
		for path, was := range changes {
			got = append(got, map[Existence]string{{false, true}: "+", {true, true}: "~", {true, false}: "-"}[was]+path)
		}
		assert.Equal(t, run[1], strings.Join(got, " "), run[0])
		last = next.Bytes()
	}
	for _, damaged := range []Survey{nil, Survey("--help\n"), last[:len(last)-1]} {
		_, err := damaged.Since(last)
		assert.ErrorContains(t, err, "damaged")
	}
}
