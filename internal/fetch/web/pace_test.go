package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/fetch/web"
)

// inMemory is a server without a socket, so that synctest's clock can run.
type inMemory http.HandlerFunc

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(20 * time.Millisecond)
	w := httptest.NewRecorder()
	serve(w, r)
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

// getMany asks a client with the default options for the files /0 to /199.
func getMany(t *testing.T, serve inMemory) (failures []error, warnings []string) {
	client := web.New(web.Options{Warn: func(line string) { warnings = append(warnings, line) }})
	client.HTTP().Transport = serve
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			if _, err := client.Get(t.Context(), fmt.Sprint("http://mirror.invalid/", i), 100); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures = append(failures, err)
			}
		})
	}
	wg.Wait()
	return failures, warnings
}

func TestWaitsOutThrottling(t *testing.T) {
	for _, code := range []int{429, 503} {
		for _, lasts := range []time.Duration{6 * time.Second, 119 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				var refused atomic.Int64
				began := time.Now()
				failures, warnings := getMany(t, func(w http.ResponseWriter, _ *http.Request) {
					if time.Since(began) < lasts {
						refused.Add(1)
						w.WriteHeader(code)
					}
				})
				assert.Empty(t, failures)
				assert.Equal(t, []string{fmt.Sprintf("mirror.invalid is busy (%d %s); slowing down, and waiting for up to 120 s", code, http.StatusText(code))}, warnings)
				assert.Less(t, refused.Load(), int64(30), "all requests slow down together")
				assert.Less(t, time.Since(began), lasts+30*time.Second, "and speed up again")
			})
		}
	}
}

func TestKeepsToARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var last time.Time
		failures, _ := getMany(t, func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(last) < time.Second {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			last = time.Now()
		})
		assert.Empty(t, failures)
	})
}

func TestGivesUpAfterTwoMinutesForAllFilesTogether(t *testing.T) {
	for _, code := range []int{429, 503} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			failures, _ := getMany(t, inMemory(status(code, "")))
			assert.Len(t, failures, 200)
			for _, err := range failures {
				assert.ErrorIs(t, err, web.ErrUnreachable)
				assert.ErrorContains(t, err, "still after 120 s of waiting")
			}
			assert.WithinRange(t, time.Now(), began.Add(120*time.Second), began.Add(140*time.Second))
		})
	}
}

func TestOneUnavailableFileFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, _ := getMany(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/7" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		assert.Len(t, failures, 1)
	})
}
