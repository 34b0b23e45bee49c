package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// progressStep is how many bytes pass between two reports.
const progressStep = 256 << 10

// sink takes a download, and is emptied before each try.
type sink interface {
	io.Writer
	Reset() error
}

// download fills file with the input's bytes.
func (f *Fetcher) download(ctx context.Context, in Input, file sink) error {
	place, tried, err := f.transfer(ctx, in, file)
	if err != nil {
		return err
	}
	if place.Yanked {
		f.warn(fmt.Sprintf("%s was %s, and is used because it is pinned", in.Title, place.withdrawal()))
	}
	for _, err := range tried {
		if statusOf(err) == Mismatch {
			f.warn(fmt.Sprintf("%s came from another source, because the first served a wrong file: %s", in.Title, text.Clean(err.Error())))
		}
	}
	return nil
}

// transfer tries each of the input's locations until one serves its bytes.
// It returns that one, and what went wrong with those before it.
func (f *Fetcher) transfer(ctx context.Context, in Input, to sink) (served Location, tried []error, err error) {
	meter := &meter{sink: to, report: f.report, progress: Progress{Pin: in.Title, Size: in.Size}}
	f.report(meter.progress)
	defer func() { meter.finish(err) }()

	for place, err := range in.places(ctx, f) {
		if err != nil {
			tried = append(tried, err)
			continue
		}
		began := time.Now()
		err := f.web.Do(ctx, web.Request{URL: place.URL, Limit: cmp.Or(in.Size, maxFileSize)}, func(r *web.Response) error {
			if err := meter.Reset(); err != nil {
				return err
			}
			return in.copy(meter, r.Body)
		})
		var mismatch *mismatchError
		switch {
		case err == nil:
			if place.Snapshot {
				f.timeSnapshots(began, in.Setting)
			}
			return place, tried, nil
		case IsCacheError(err):
			// Another source would not help when the local disk fails.
			return Location{}, nil, fmt.Errorf("cannot store %s: %w", in.Title, err)
		case errors.As(err, &mismatch):
			err = fmt.Errorf("%s: %w", web.Redact(place.URL), mismatch)
		case errors.Is(err, web.ErrTooLarge):
			err = fmt.Errorf("%s: %w", web.Redact(place.URL), &mismatchError{"more bytes", fmt.Sprint(in.Size)})
		}
		tried = append(tried, err)
	}
	return Location{}, tried, cmp.Or(ctx.Err(), in.failure(tried))
}

// places calls Locate only once the guess has failed.
func (in Input) places(ctx context.Context, f *Fetcher) iter.Seq2[Location, error] {
	return func(yield func(Location, error) bool) {
		var guess string
		if in.Guess != nil {
			guess = in.Guess(f)
			if !yield(Location{URL: guess}, nil) {
				return
			}
		}
		places, err := in.Locate(ctx, f)
		if err != nil && !yield(Location{}, err) {
			return
		}
		for _, place := range places {
			if place.URL != guess && !yield(place, nil) {
				return
			}
		}
	}
}

// timeSnapshots suggests a mirror once downloads from the snapshot archive have taken long.
func (f *Fetcher) timeSnapshots(began time.Time, setting string) {
	f.reports.Lock()
	if f.onSnapshots.IsZero() {
		f.onSnapshots = began
	}
	slow := time.Since(f.onSnapshots) > f.slowAfter
	f.reports.Unlock()
	if slow {
		f.warn("the snapshot archive is slow, and serves what the mirror lacks; in a project, run `boxbuild pins update apt`, or name another mirror in " + setting)
	}
}

// Stored is a download whose hash was not known beforehand.
type Stored struct {
	Path   string
	Size   int64
	SHA256 string
}

// Store downloads a file that is about to be locked, and keeps it under the
// hash that it turns out to have, so that the next build need not fetch it again.
func (f *Fetcher) Store(ctx context.Context, address string) (Stored, error) {
	file, err := f.cache.private()
	if err != nil {
		return Stored{}, err
	}
	defer file.release()
	var stored Stored
	err = f.web.Do(ctx, web.Request{URL: address, Limit: maxFileSize}, func(r *web.Response) (err error) {
		if err = file.Reset(); err == nil {
			stored.Size, stored.SHA256, err = hashingCopy(file, r.Body)
		}
		return err
	})
	if err != nil {
		return Stored{}, err
	}
	stored.Path = f.cache.path(keyOf(pins.Artifact{SHA256: stored.SHA256}))
	return stored, file.commit(stored.Path)
}

// meter reports what passes into a sink.
type meter struct {
	sink     sink
	report   func(Progress)
	progress Progress
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.sink.Write(p)
	before := m.progress.Done
	m.progress.Done += int64(n)
	if before/progressStep != m.progress.Done/progressStep {
		m.report(m.progress)
	}
	return n, err
}

func (m *meter) Reset() error {
	m.progress.Done = 0
	return m.sink.Reset()
}

func (m *meter) finish(err error) {
	m.progress.Finished, m.progress.Err = true, err
	m.report(m.progress)
}
