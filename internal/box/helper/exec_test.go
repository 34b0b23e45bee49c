package helper

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzExecOutput(f *testing.F) {
	f.Add("", "hello\n", uint8(1))
	f.Add("typed ahead\r\n", "boxbuild-exec 9 9\n", uint8(200))
	f.Fuzz(func(t *testing.T, before, after string, step uint8) {
		if announcementLine().MatchString(before) || len(before) > maxUnannounced/2 {
			return
		}
		var out bytes.Buffer
		filter := NewExecOutput(&out)
		for rest := []byte(before + "boxbuild-exec 42 3\r\n" + after); len(rest) > 0; {
			n, err := filter.Write(rest[:min(len(rest), int(step)+1)])
			require.NoError(t, err)
			rest = rest[n:]
		}
		require.Equal(t, Announcement{42, 3}, filter.Announcement)
		require.Equal(t, before+after, out.String())
	})
}
