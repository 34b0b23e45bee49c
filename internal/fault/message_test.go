package fault

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var asFlag Namer = func(s Setting) string { return strings.TrimSpace("--user " + s.Value) }

func TestOnlySettingsAreRenamedAndNeverAUsersText(t *testing.T) {
	inner := Invalid("the folder %s belongs to root; pass %s (%w)", "Spec.User", Field("Spec.User").Is(0), io.EOF)
	err := errors.Join(io.ErrClosedPipe, fmt.Errorf("repository Spec.User: %w", Of(ErrConflict, "again: %w", inner)))

	assert.Equal(t, "io: read/write on closed pipe\nrepository Spec.User: again: the folder Spec.User belongs to root; pass Spec.User=0 (EOF)", err.Error())
	assert.Equal(t, "io: read/write on closed pipe\nrepository Spec.User: again: the folder Spec.User belongs to root; pass --user 0 (EOF)", asFlag.Error(err))
	assert.Equal(t, "Spec.User", SettingOf(err))
	for _, want := range []error{ErrInvalid, ErrConflict, io.EOF} {
		assert.ErrorIs(t, err, want)
	}
}

func TestAWarningNamesTheSettingsOfWhatItQuotes(t *testing.T) {
	advice := Messagef("pass %s", Field("Spec.User"))
	assert.Equal(t, "pass --user; set --user 1", asFlag.Sprintf("%s; %v", advice, Errorf("set %s", Field("Spec.User").Is(1))))
	assert.Equal(t, "pass Spec.User", advice.String())
	assert.Empty(t, SettingOf(io.EOF))
}
