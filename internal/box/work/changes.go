package work

import (
	"bytes"
	"context"
	"io"
	"os"
	"path"
	"sync"
	"time"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/history"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// surveyTimeout limits the wait for git, which a box can configure to hang.
const surveyTimeout = 30 * time.Second

// surveyFile lists the clone's files as its last box left them. It is missing if they are not known.
func (c *Clones) surveyFile(r *record) string {
	return c.engine.State.Path(state.Surveys, r.ID)
}

// forgetSurvey is called for a change that no history entry accounts for.
func (c *Clones) forgetSurvey(r *record) { _ = os.Remove(c.surveyFile(r)) }

// saveSurvey ignores a failure, after which the next box starts by taking a new survey.
func (c *Clones) saveSurvey(r *record, s clone.Survey) {
	if s == nil || state.WriteFile(c.surveyFile(r), s) != nil {
		c.forgetSurvey(r)
	}
}

func (c *Clones) lastSurvey(r *record) clone.Survey {
	s, _ := files.Read(c.surveyFile(r), clone.MaxSurvey)
	return s
}

// A surveyor is a task that surveys a clone once begin is closed.
type surveyor struct {
	begin  io.Closer
	cancel func()
	done   sync.WaitGroup
	survey clone.Survey
}

func (c *Clones) startSurveyor(ctx context.Context, r *record, previous clone.Survey) *surveyor {
	ready, begin := io.Pipe()
	s := &surveyor{begin: begin}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.done.Go(func() {
		// Running a task would create the volume if it is missing.
		if c.volumeOf(r).locate(ctx) != nil {
			return
		}
		out, err := container.Capture(clone.MaxSurvey, func(stdout, _ io.Writer) (container.Result, error) {
			return container.Result{}, clone.TakeSurvey(ctx, previous, c.volumeOf(r).runner(readOnly), ready, stdout)
		})
		if err == nil {
			s.survey = out.Stdout
		}
	})
	return s
}

// finish returns nil if the survey fails, or if ctx ends first.
func (s *surveyor) finish(ctx context.Context) clone.Survey {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	context.AfterFunc(ctx, s.cancel)
	_ = s.begin.Close()
	s.done.Wait()
	return s.survey
}

// clonesOf returns the records of an entry's clones that still exist.
func (c *Clones) clonesOf(entry *history.Entry) (all []*record) {
	for _, f := range entry.Folders {
		if r, _ := read(c.file(f.Path, entry.Clone)); r != nil && r.Start != "" && r.Claim == nil {
			all = append(all, r)
		}
	}
	return all
}

// A Watcher is a [container.CloneWatcher].
type Watcher struct {
	clones *Clones
	// waiting has the surveyor of each run, by the ID of its entry.
	waiting sync.Map
}

// NewWatcher returns the watcher of an engine's clones.
func NewWatcher(e *container.Engine) *Watcher { return &Watcher{clones: New(e)} }

// BeforeBox makes sure that the files of an entry's clones are known before its box changes them.
func (w *Watcher) BeforeBox(ctx context.Context, entry *history.Entry) {
	c := w.clones
	for _, r := range c.clonesOf(entry) {
		previous := c.lastSurvey(r)
		if previous == nil {
			previous = c.startSurveyor(ctx, r, nil).finish(ctx)
			c.saveSurvey(r, previous)
		}
		if entry.Kind == history.KindClone {
			// The survey's container starts alongside the run's, so that the end of the run does
			// not wait for it to start.
			w.waiting.Store(entry.ID, c.startSurveyor(ctx, r, previous))
		}
	}
}

// Stopped lets the survey that BeforeBox prepared begin.
func (w *Watcher) Stopped(entry *history.Entry) {
	if s, ok := w.waiting.Load(entry.ID); ok {
		_ = s.(*surveyor).begin.Close()
	}
}

func (w *Watcher) take(entry *history.Entry) *surveyor {
	value, _ := w.waiting.LoadAndDelete(entry.ID)
	s, _ := value.(*surveyor)
	return s
}

// Abandon cancels the survey that BeforeBox prepared, unless Changes has already used it.
func (w *Watcher) Abandon(entry *history.Entry) {
	if s := w.take(entry); s != nil {
		s.cancel()
		s.finish(context.Background())
	}
}

// Changes returns the files that have changed in an entry's clones, or nil if that is not known.
func (w *Watcher) Changes(ctx context.Context, entry *history.Entry) *history.Changes {
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	c := w.clones
	all := c.clonesOf(entry)
	changes, known := &history.Changes{Files: []history.File{}}, len(all) == len(entry.Folders)
	for i, r := range all {
		before, s := c.lastSurvey(r), w.take(entry)
		if s == nil {
			s = c.startSurveyor(ctx, r, before)
		}
		after := s.finish(ctx)
		if !bytes.Equal(before, after) {
			c.saveSurvey(r, after)
		}
		paths, err := after.Since(before)
		if err != nil {
			known = false
			continue
		}
		for name, existence := range paths {
			if i > 0 {
				name = path.Join(r.Repository, name)
			}
			changes.Add(name, fileStatus(existence))
		}
	}
	if !known {
		return nil
	}
	return changes
}

func fileStatus(e clone.Existence) history.FileStatus {
	switch {
	case !e.Before:
		return history.Added
	case !e.After:
		return history.Deleted
	}
	return history.Modified
}
