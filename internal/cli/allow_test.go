package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMethodsWithoutQuotesBelongToTheNextHost(t *testing.T) {
	for typed, want := range map[string][]string{
		"GET a.example b.example":          {"GET a.example", "b.example"},
		"get, POST a.example/x/**":         {"GET,POST a.example/x/**"},
		"a.example PUT,DELETE b a.example": {"a.example", "PUT,DELETE b"},
		"get.example getter":               {"get.example", "getter"},
	} {
		got, err := entriesOf(strings.Fields(typed))
		require.NoError(t, err)
		assert.Equal(t, want, got, typed)
	}
	_, err := entriesOf([]string{"a.example", "GET"})
	assert.ErrorContains(t, err, "'GET example.com'")
}
