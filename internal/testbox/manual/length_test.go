package manual

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// maxWords keeps the manual short enough to read whole. Words are counted as by `wc -w`.
const maxWords = 14_000

func TestTheManualStaysShort(t *testing.T) {
	words := 0
	for _, page := range Pages(t) {
		words += len(strings.Fields(page.Text))
	}
	assert.LessOrEqual(t, words, maxWords, "leave out what --help, an error, the schema or go doc explains")
}
