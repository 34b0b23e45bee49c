package solve

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestUrgentFilesAreDownloadedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order precedence
		var began atomic.Bool
		go func() {
			order.take(false)()
			began.Store(true)
		}()
		// BuildKit may ask for an urgent file a little later, and pauses between two.
		for range 3 {
			time.Sleep(lull / 2)
			end := order.take(true)
			time.Sleep(time.Minute)
			end()
			assert.False(t, began.Load())
		}
		time.Sleep(3 * lull)
		assert.True(t, began.Load())
	})
}
