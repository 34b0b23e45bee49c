package runtime

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/sandbox"
	"boxbuild/internal/box/undo"
	"boxbuild/internal/box/work"
)

func TestPublicTypesCarryEveryField(t *testing.T) {
	checkConversion(t, publicWork)
	checkConversion(t, publicApplied)
	checkConversion(t, publicSynced)
	checkConversion(t, publicEntry)
	checkConversion(t, publicUndoResult)
	checkConversion(t, publicSnapshot)
	checkConversion(t, publicEvent)
}

// checkConversion sets each field of the internal type in turn, and compares the JSON before and
// after the conversion. That finds a field that is dropped, swapped, reordered or tagged differently.
func checkConversion[From, To any](t *testing.T, convert func(From) To) {
	t.Run(reflect.TypeFor[From]().String(), func(t *testing.T) {
		var from From
		fillEachField(reflect.ValueOf(&from).Elem(), func() {
			want, err := json.Marshal(from)
			require.NoError(t, err)
			got, err := json.Marshal(convert(from))
			require.NoError(t, err)
			require.Equal(t, string(want), string(got))
		})
	})
}

// fillEachField calls check after every step, so it also sees each slice nil, empty and filled.
func fillEachField(v reflect.Value, check func()) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0)))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		check()
		fillEachField(v.Elem(), check)
	case v.Kind() == reflect.Struct:
		check()
		for i := range v.NumField() {
			fillEachField(v.Field(i), check)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		check()
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillEachField(v.Index(0), check)
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
	check()
}

func TestPublicConstantsMatchTheInternalOnes(t *testing.T) {
	for public, internal := range map[any]any{
		WorkUnchanged: work.Unchanged, WorkUnapplied: work.Unapplied, WorkApplied: work.Applied, WorkUnknown: work.Unknown,

		OutcomeUpToDate: clone.UpToDate, OutcomeFastForward: clone.FastForward, OutcomeMerged: clone.Merged,
		OutcomeNewBranch: clone.NewBranch, OutcomeConflict: clone.Conflict,

		HistoryRun: history.KindRun, HistoryClone: history.KindClone, HistorySandbox: history.KindSandbox,
		HistoryAttach: history.KindAttach, HistoryUndo: history.KindUndo,
		HistoryRunning: history.Running, HistoryEnded: history.Ended, HistoryInterrupted: history.Interrupted,

		UndoRestore: undo.Restore, UndoRevert: undo.Revert, UndoRemove: undo.Remove, UndoMoveBack: undo.MoveBack,
		UndoLater: undo.Later, UndoNotKept: undo.NotKept,

		StatusCreating: sandbox.StatusCreating, StatusRunning: sandbox.StatusRunning,
		StatusStopped: sandbox.StatusStopped, StatusError: sandbox.StatusError,
		EventCreated: sandbox.EventCreated, EventStarted: sandbox.EventStarted, EventStopped: sandbox.EventStopped,
		EventDestroyed: sandbox.EventDestroyed, EventError: sandbox.EventError, EventHealthUpdated: sandbox.EventHealthUpdated,
	} {
		assert.Equal(t, fmt.Sprint(internal), fmt.Sprint(public), "%T", public)
	}
}
