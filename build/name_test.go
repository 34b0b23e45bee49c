package build

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func TestNameAgreesWithSelectAfterEachChange(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	client, lock := New(Options{}), pins.Locked()
	choice := Choice{Platform: pins.AMD64, Harness: "starter"}
	seen := map[string]bool{}
	for _, change := range []func(){
		func() {},
		func() { choice.Platform = pins.ARM64 },
		func() { choice.Harness = harnessFolder(t, "true") },
		func() { choice.Harness = harnessFolder(t, "false") },
		func() {
			for i := range lock.Boxes {
				lock.Boxes[i].Env = map[string]string{"A": "1"}
			}
		},
	} {
		change()
		box, err := client.Select(t.Context(), lock, choice)
		require.NoError(t, err)
		require.False(t, seen[box.Ref])
		seen[box.Ref] = true
		for range 2 {
			name, err := client.Name(t.Context(), lock, choice)
			require.NoError(t, err)
			assert.Equal(t, Name{box.Pins, box.Drift, box.Ref}, name)
		}
	}
}

// The key of a remembered tag would have a pointer's address, and not what it points to.
func TestPinsArePlainData(t *testing.T) {
	var check func(path string, of reflect.Type)
	check = func(path string, of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Interface, reflect.Func, reflect.Chan:
			t.Errorf("%s is a %s", path, of.Kind())
		case reflect.Slice, reflect.Array, reflect.Map:
			check(path, of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				if of != reflect.TypeFor[time.Time]() {
					check(path+"."+field.Name, field.Type)
				}
			}
		}
	}
	check("Box", reflect.TypeFor[pins.Box]())
}
