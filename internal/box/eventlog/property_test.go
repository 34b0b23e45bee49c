package eventlog

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// TestTheLogAgreesWithAModel appends, tears and crashes in any order. Explore
// further with -rapid.seed and -rapid.checks.
func TestTheLogAgreesWithAModel(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		l := newLog(dir, &tiny)
		var want tally
		var lasting []uint64
		appendSome := func(t *rapid.T) {
			var batch []Entry
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 99), 1, 6).Draw(t, "values") {
				want.add(uint32(n))
				if n%2 == 0 {
					batch = append(batch, entry("tick", n))
					continue
				}
				batch, lasting = append(batch, entry("a", n)), append(lasting, uint64(want.Count))
			}
			require.NoError(t, add(l, batch...))
		}
		appendSome(t)
		t.Repeat(map[string]func(*rapid.T){
			"append": appendSome,
			"tear": func(t *rapid.T) {
				const line = `{"seq":9999,"type":"a","data":1}`
				path := newest(t, dir)
				content, err := os.ReadFile(path)
				require.NoError(t, err)
				content = append(content, line[:rapid.IntRange(1, len(line)).Draw(t, "cut")]...)
				require.NoError(t, os.WriteFile(path, content, 0o600))
			},
			"crash while archiving": func(t *rapid.T) {
				histories, segments, err := list(dir)
				require.NoError(t, err)
				if len(segments) < 2 {
					t.Skip("nothing to archive")
				}
				content, err := os.ReadFile(segments[0].path)
				require.NoError(t, err)
				_, err = l.archive(histories, segments[0])
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(segments[0].path, content, 0o600))
			},
			"": func(t *rapid.T) {
				state, err := l.State(context.Background())
				require.NoError(t, err)
				require.Equal(t, want, state)

				last, err := l.Last(context.Background())
				require.NoError(t, err)
				require.EqualValues(t, want.Count, last)

				after := rapid.Uint64Range(0, uint64(want.Count)).Draw(t, "after")
				got := seqs(t, l, after)
				for i, seq := range got {
					require.True(t, seq > after && (i == 0 || seq > got[i-1]), "out of order: %v", got)
				}
				for _, seq := range lasting {
					require.Equal(t, seq > after, slices.Contains(got, seq), "entry %d in %v", seq, got)
				}
			},
		})
	})
}
