package records

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestADamagedRecordIsNeverAnotherAnswer(t *testing.T) {
	s := Store(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		answer := rapid.String().Draw(t, "answer")
		s.Remember("topic", 1, answer)
		var got string
		require.True(t, s.Recall("topic", 1, &got))
		require.Equal(t, answer, got)

		data, err := os.ReadFile(s.path("topic", 1))
		require.NoError(t, err)
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		require.NoError(t, os.WriteFile(s.path("topic", 1), data[:len(data)-rapid.IntRange(0, 9).Draw(t, "cut")], 0o600))
		if s.Recall("topic", 1, &got) {
			require.Equal(t, answer, got)
		}
	})
}
