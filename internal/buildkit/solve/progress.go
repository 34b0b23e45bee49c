package solve

import (
	"context"
	"io"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/identity"
	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/text"
)

// Progress shows a build, the client's part of the work included. A nil
// Progress shows nothing.
type Progress struct {
	statuses chan *client.SolveStatus
	closing  chan struct{}
	done     chan struct{}
	// quiet shows nothing, and summary a line for each stage. With neither, the
	// display is BuildKit's own.
	quiet, summary bool

	downloads downloads
}

// NewProgress starts a display. The modes are tty, plain, quiet and auto, which
// is tty on a terminal and a summary elsewhere.
func NewProgress(w io.Writer, mode string) (*Progress, error) {
	p := &Progress{statuses: make(chan *client.SolveStatus), closing: make(chan struct{}), done: make(chan struct{}), quiet: mode == "quiet"}
	auto := mode == "auto"
	if auto {
		mode = "tty"
	}
	display, err := progressui.NewDisplay(w, progressui.DisplayMode(mode))
	p.summary = auto && err != nil
	if err != nil && !auto {
		return nil, err
	}
	// Senders may outlive the display, so the display gets a separate channel that can be closed.
	shown := make(chan *client.SolveStatus)
	go func() {
		defer close(shown)
		for {
			select {
			case status := <-p.statuses:
				shown <- status
			case <-p.closing:
				return
			}
		}
	}()
	go func() {
		defer close(p.done)
		if p.summary {
			summarize(w, shown)
			return
		}
		// Only Close ends the display: an interrupted build still gets its last frame.
		_, _ = display.UpdateFrom(context.Background(), shown)
	}()
	return p, nil
}

// Close draws the last frame.
func (p *Progress) Close() {
	close(p.closing)
	<-p.done
}

func (p *Progress) observe(status *client.SolveStatus, graph roles) {
	if p != nil && p.summary {
		status = headlines(status, graph)
	}
	p.send(status)
}

// logLimit is how much of a failed step's log its error has to carry.
func (p *Progress) logLimit() int {
	if p == nil || p.quiet || p.summary {
		return longLog
	}
	return shortLog
}

func (p *Progress) send(status *client.SolveStatus) {
	if p == nil {
		return
	}
	select {
	case p.statuses <- status:
	case <-p.closing:
	}
}

// Task shows a line while do runs.
func (p *Progress) Task(name string, do func() error) error {
	started := time.Now()
	vertex := client.Vertex{Digest: digest.FromString(identity.NewID()), Name: name, Started: &started}
	running := vertex
	p.send(&client.SolveStatus{Vertexes: []*client.Vertex{&running}})

	err := do()
	completed := time.Now()
	vertex.Completed = &completed
	if err != nil {
		vertex.Error = "failed"
	}
	p.send(&client.SolveStatus{Vertexes: []*client.Vertex{&vertex}})
	return err
}

// Warn shows a line that would tear the display if it were printed beside it.
// It reports whether the line will be seen.
func (p *Progress) Warn(line string) bool {
	if !p.quiet {
		_ = p.Task("WARNING: "+text.Clean(line), func() error { return nil })
	}
	return !p.quiet
}

// downloads sums up the files that are being fetched.
type downloads struct {
	started        time.Time
	done           map[string]int64
	current, total int64
	running        int
}

// Download shows the state of a download, as part of one line for all of them.
// It is not safe for concurrent use.
func (p *Progress) Download(name string, done, size int64, finished bool) {
	if p == nil {
		return
	}
	d, now := &p.downloads, time.Now()
	if d.done == nil {
		d.done, d.started = map[string]int64{}, now
	}
	before, known := d.done[name]
	if !known {
		d.running++
		d.total += size
	}
	d.done[name] = done
	d.current += done - before

	vertex := &client.Vertex{Digest: digest.FromString("downloads"), Name: "inputs: download and check", Started: &d.started}
	status := &client.VertexStatus{
		ID: "downloading", Vertex: vertex.Digest, Current: d.current, Total: d.total, Timestamp: now, Started: &d.started,
	}
	if finished {
		d.running--
		if d.running == 0 {
			vertex.Completed, status.Completed = &now, &now
		}
	}
	p.send(&client.SolveStatus{Vertexes: []*client.Vertex{vertex}, Statuses: []*client.VertexStatus{status}})
}
