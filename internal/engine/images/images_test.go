package images

import (
	"io"
	"net/http"
	"path"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox/fakeengine"
)

func TestLeadingLayers(t *testing.T) {
	held := Held{{"a", "b", "x", "d"}, {"a"}, {"z", "b", "c"}}
	assert.Equal(t, 2, held.Leading([]digest.Digest{"a", "b", "c", "d"}), "a held layer above a changed one must be sent")
	assert.Equal(t, 0, held.Leading([]digest.Digest{"b"}))
	assert.Equal(t, 0, Held(nil).Leading([]digest.Digest{"a"}))
}

func TestOwnRefs(t *testing.T) {
	recipe := digest.FromString("recipe")
	assert.True(t, IsOwnRef(Ref("ubuntu-24.04", true, recipe)))
	assert.True(t, IsOwnRef(LoadingRef(recipe)))
	assert.NotEqual(t, Ref("debian-13", true, recipe), Ref("debian-13", false, recipe))
	assert.False(t, IsOwnRef("boxbuild:latest"))
	assert.False(t, IsOwnRef("team/"+Ref("debian-13", false, recipe)))
}

// faultyEngine answers all but a ping with the handler.
func faultyEngine(t *testing.T, handler http.HandlerFunc) *Store {
	fake := fakeengine.Start(t, fakeengine.Options{APIVersion: "1.44", Before: func(call string, w http.ResponseWriter, r *http.Request) bool {
		if call != "_ping" {
			handler(w, r)
		}
		return call != "_ping"
	}})
	client, err := engine.ConnectTo(t.Context(), fake.Host)
	require.NoError(t, err)
	return &Store{Engine: client}
}

func TestALoadThatOnlyLooksWellLeavesNoTag(t *testing.T) {
	for want, reply := range map[string]string{
		"Error unpacking image": `{"stream":"Loaded image: x\n"}{"stream":"Error unpacking image x: content digest not found\n"}`,
		"no space left":         `{"errorDetail":{"message":"no space left on device"}}`,
		"ended early":           ``,
	} {
		var removed []string
		store := faultyEngine(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodDelete {
				removed = append(removed, path.Base(r.URL.Path))
			}
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, reply)
		})
		ref := LoadingRef(digest.FromString("config"))
		assert.ErrorContains(t, store.Load(t.Context(), ref, func(io.Writer) error { return nil }), want)
		assert.Equal(t, []string{ref}, removed)
	}
}
