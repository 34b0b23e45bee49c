package llb

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// javaStore writes certificates as OpenJDK's JavaKeyStore does, under the default password.
func javaStore(order []int, date uint64) []byte {
	be := binary.BigEndian
	body := be.AppendUint32([]byte("\xfe\xed\xfe\xed\x00\x00\x00\x02"), uint32(len(order)))
	for _, n := range order {
		body = fmt.Appendf(body, "\x00\x00\x00\x02\x00\x03ca%d", n)
		body = append(be.AppendUint64(body, date), "\x00\x05X.509"...)
		body = append(be.AppendUint32(body, uint32(n)), bytes.Repeat([]byte{1}, n)...)
	}
	seal := sha1.Sum(append([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"), body...))
	return append(body, seal[:]...)
}

func TestTidyingSettlesOrderAndCutsOutKeys(t *testing.T) {
	dir, r := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	want := map[string]string{}
	var paths strings.Builder
	addAs := func(name, before, after string) {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, []byte(before), 0o644))
		want[path] = after
		paths.WriteString(path + "\x00")
	}
	add := func(before, after string) { addAs(fmt.Sprint(len(want)), before, after) }
	addAs("gitconfig", "[filter \"lfs\"]\n\tsmudge = s\n\tclean = c\n[a]\n\tz = 1\n\tb = 2\n", "[filter \"lfs\"]\n\tclean = c\n\tsmudge = s\n[a]\n\tz = 1\n\tb = 2\n")
	for range 100 {
		store := javaStore(r.Perm(6), r.Uint64())
		add(string(store), string(javaStore([]int{0, 1, 2, 3, 4, 5}, 7000)))
		cut := string(store[:r.IntN(30)])
		add(cut, cut)
	}
	key := func(lineEnd string) string {
		return strings.Join([]string{"-----BEGIN PRIVATE KEY-----", strings.Repeat("QUJD", 16), "-----END PRIVATE KEY-----"}, lineEnd)
	}
	add("a\n"+key("\r\n")+"\r\nb\n", "a\nb\n")
	large := strings.Repeat("x", 17<<20)
	add(large+key("\n"), large)
	add("key: |\n  "+key("\n  "), "key: |\n  ")
	add(`{"key":"`+key(`\n`)+`"}`, `{"key":""}`)
	add("starts with -----BEGIN PRIVATE KEY-----\n", "starts with -----BEGIN PRIVATE KEY-----\n")

	tidy := exec.CommandContext(t.Context(), "python3", "-I", "-B", "steps/tidy_packages.py")
	tidy.Env, tidy.Stdin = append(os.Environ(), "SOURCE_DATE_EPOCH=7"), strings.NewReader(paths.String())
	out, err := tidy.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for path, content := range want {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, content == string(got), "want %.300q, got %.300q", content, got)
	}
}
