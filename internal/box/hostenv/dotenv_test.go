package hostenv

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func fakeHost(name string) (string, bool) { return "from host", name == "HOSTED" }

func parseAll(t testing.TB, data string) (map[string]string, error) {
	path := filepath.Join(t.TempDir(), ".env")
	require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
	p := envFiles{host: fakeHost, entries: map[string]entry{}}
	if err := p.read(path, true); err != nil {
		return nil, err
	}
	values := map[string]string{}
	for key, e := range p.entries {
		values[key] = e.value
	}
	return values, nil
}

func utf16(t testing.TB, order unicode.Endianness, bom unicode.BOMPolicy, s string) string {
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(s)
	require.NoError(t, err)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const windows = "# Schlüssel\r\nKEY=\"abc\"\r\nNAME=Zoë 李\r\n"
	for name, file := range map[string]string{
		"plain":               "KEY=abc\nNAME=Zoë 李\n",
		"no last line end":    "KEY=abc\nNAME=Zoë 李",
		"CRLF":                windows,
		"CR":                  strings.ReplaceAll(windows, "\n", ""),
		"BOM":                 "\ufeff" + windows,
		"two files joined":    "\ufeffKEY=abc\n\ufeffNAME=Zoë 李\n",
		"UTF-16LE":            utf16(t, unicode.LittleEndian, unicode.UseBOM, windows),
		"UTF-16BE":            utf16(t, unicode.BigEndian, unicode.UseBOM, windows),
		"export and spaces":   "export KEY = 'abc'  \n\n\t export\tNAME=Zoë 李 \u00a0\n",
		"comments":            "KEY=abc\t# mine\nNAME=\"Zoë 李\"# too\n",
		"a Latin-1 comment":   "# Schl\xfcssel\nKEY=abc\nNAME=Zoë 李\n",
		"the last one counts": "KEY=old\nKEY=abc\nNAME: Zoë 李\n",
	} {
		values, err := parseAll(t, file)
		require.NoError(t, err, name)
		assert.Equal(t, map[string]string{"KEY": "abc", "NAME": "Zoë 李"}, values, name)
	}
}

func TestAgreesWithCompose(t *testing.T) {
	const file = `A=one
B=${A}-$A-$$A
C='$A \n it\'s'
D="tab\t\"q\" \\ \$A ${A}"
E="two
lines"
F=${UNSET:-${A}}
G=${A:-$UNSET}
H=a#b
I=
J=$HOSTED
K=C:\dir\file
L=price: 5$
M=${UNSET:+$UNSET}x
N=${UNSET-d}${UNSET+e}
O=#fff
HOSTED
UNSET
`
	want, err := dotenv.UnmarshalWithLookup(file, func(name string) (string, bool) {
		if value, set := fakeHost(name); set {
			return value, true
		}
		return "", false
	})
	require.NoError(t, err)
	require.Len(t, want, 16)
	got, err := parseAll(t, file)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestAnEmptyValueMayHaveAComment(t *testing.T) {
	values, err := parseAll(t, "KEY= # paste it here\n")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"KEY": ""}, values)
}

func TestAmbiguousLinesAreNamedAndNotQuoted(t *testing.T) {
	for line, want := range map[string]string{
		`KEY="s3cret`:              "not closed",
		"KEY=\"s3cret\nNEXT=\"x\"": "not closed",
		`KEY="s3cret"more`:         "follows the closing quote",
		`KEY s3cret`:               "not KEY=VALUE",
		`sk-s3cret`:                "not KEY=VALUE",
		`set KEY=s3cret`:           "not KEY=VALUE",
		`$env:KEY="s3cret"`:        "not KEY=VALUE",
		`=s3cret`:                  "not KEY=VALUE",
		`KEY=pa$s3cret`:            "single quotes",
		`KEY="pa$s3cret"`:          "single quotes",
		`KEY=${s3cret`:             "malformed",
		`KEY=${s3cret:?s3cret}`:    "not set",
		"KEY=" + strings.Repeat("${s3cret:-{}", 9): "more than 8 deep",
		`KEY=“s3cret”`:                             "typographic",
		"KEY=s3cret\xe9":                           "not UTF-8",
		"KEY=" + strings.Repeat("s3cret", 3e4):     "128 KiB",
	} {
		_, err := parseAll(t, "# first\r\nTWO=\"a\r\nb\"\r\n\r\n"+line+"\n")
		require.ErrorContains(t, err, ".env, line 5", "%.40s", line)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestMixedEncodingsAreRefused(t *testing.T) {
	_, err := parseAll(t, "A=1\r\n"+utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, "B=2\r\n"))
	assert.ErrorContains(t, err, "save it as UTF-8")
	_, err = parseAll(t, utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, "B=2\r\n"))
	assert.ErrorContains(t, err, "save it as UTF-8")
}

func TestExpansionIsBounded(t *testing.T) {
	_, err := parseAll(t, "A=x\n"+strings.Repeat("A=$A$A$A$A\n", 40))
	assert.ErrorContains(t, err, "over the limit")
}

func TestAFileThatNeverEndsIsGivenUp(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "env")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancel(context.Background())
	writer := make(chan *os.File)
	go func() {
		f, _ := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once Collect reads
		cancel()
		writer <- f
	}()
	_, err := Collect(ctx, Options{Files: []string{pipe}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.NoError(t, (<-writer).Close())
}

func FuzzEnvFile(f *testing.F) {
	for _, seed := range []string{"A=1\nB=\"${A:-x}\\n\" # c\n", "\xff\xfeA\x00=\x001\x00", "export A='\\", "A=${B", "A\nB: $$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		values, _ := parseAll(t, file)
		for key, value := range values {
			require.NotEmpty(t, key)
			require.NotContains(t, key, "=")
			require.True(t, utf8.ValidString(value))
			require.LessOrEqual(t, len(value), maxValue)
		}
	})
}
