package deb822

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(text string) (got [][2]string, err error) {
	var a, b string
	err = Read(strings.NewReader(text), map[string]*string{"a": &a, "b": &b}, func() error {
		got = append(got, [2]string{a, b})
		return nil
	})
	return got, err
}

const sample = "\n# why\nA: 1\r\nOther: x\n more\nb:\n 2\n# between\n\t3\n \n\nB : 4:5\n\nother:\n\na: last"

func TestRead(t *testing.T) {
	got, err := read(sample)
	require.NoError(t, err)
	assert.Equal(t, [][2]string{{"1", "2\n3"}, {"", "4:5"}, {"", ""}, {"last", ""}}, got)

	for _, c := range [][2]string{
		{"a: 1\n\n b", "line 3 is indented, but follows no field"},
		{"a: 1\nb", "line 2 is not a field"},
		{"a: " + strings.Repeat("x", maxField), "longer than 4 MiB"},
		{"a: " + strings.Repeat("x\n ", maxField/2+2), "longer than 4 MiB"},
	} {
		_, err := read(c[0])
		assert.ErrorContains(t, err, c[1])
	}
}

func FuzzParagraphsAreIndependent(f *testing.F) {
	f.Add(sample, "b: 1")
	f.Fuzz(func(t *testing.T, first, second string) {
		one, errOne := read(first)
		two, errTwo := read(second)
		both, err := read(first + "\n\n" + second)
		require.Equal(t, errOne == nil && errTwo == nil, err == nil)
		if err == nil {
			require.Equal(t, append(one, two...), both)
		}
	})
}
