package text

import (
	"errors"
	"io"
	"testing"
)

func TestAHeadDropsOrRefusesWhatIsOverItsLimit(t *testing.T) {
	for _, full := range []error{nil, io.ErrShortBuffer} {
		head := Head{Limit: 4, Full: full}
		if _, err := io.WriteString(&head, " abc"); err != nil {
			t.Errorf("a write up to the limit: %v", err)
		}
		if _, err := io.WriteString(&head, "d"); !errors.Is(err, full) || head.Trimmed() != "abc" {
			t.Errorf("kept %q with the error %v, want abc and %v", head.Bytes(), err, full)
		}
	}
}
