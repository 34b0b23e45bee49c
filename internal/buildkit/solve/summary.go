package solve

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/text"
)

// summarize prints one line for each piece of work, when it begins.
func summarize(w io.Writer, statuses <-chan *client.SolveStatus) {
	began, printed := time.Now(), map[string]bool{}
	for status := range statuses {
		for _, vertex := range status.Vertexes {
			if vertex.Started != nil && !vertex.Cached && !printed[vertex.Name] {
				printed[vertex.Name] = true
				_, _ = fmt.Fprintf(w, "[%5.1fs] %s\n", time.Since(began).Seconds(), text.Clean(vertex.Name))
			}
		}
	}
}

// headlines keeps the stages and the work around the graph. Stages whose names
// agree up to a colon count as one.
func headlines(status *client.SolveStatus, graph roles) *client.SolveStatus {
	kept := &client.SolveStatus{}
	for _, vertex := range status.Vertexes {
		switch graph[vertex.Digest] {
		case outside:
			kept.Vertexes = append(kept.Vertexes, vertex)
		case stage:
			headline := *vertex
			headline.Name, _, _ = strings.Cut("building "+vertex.Name, ":")
			kept.Vertexes = append(kept.Vertexes, &headline)
		}
	}
	return kept
}
