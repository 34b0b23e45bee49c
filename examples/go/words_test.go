package words

import (
	"maps"
	"testing"
)

func TestCountIgnoresCase(t *testing.T) {
	got, want := Count("The box, the lock"), map[string]int{"the": 2, "box,": 1, "lock": 1}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
