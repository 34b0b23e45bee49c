package text

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// TailLines is how many [Tail.Lines] shows.
	TailLines = 15
	maxTail   = 64 << 10
)

// A Tail keeps the end of what is written to it.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxTail):]
	return len(p), nil
}

// Last returns up to n bytes, which are not safe to print.
func (t *Tail) Last(n int) string { return string((*t)[max(0, len(*t)-n):]) }

// Lines returns the last lines, for the end of an error. Each starts with a line break, and is safe to print.
func (t *Tail) Lines() (shown string) {
	lines := slices.Collect(strings.Lines(string(*t)))
	for _, line := range lines[max(0, len(lines)-TailLines):] {
		shown += CleanLines(fmt.Sprintf("\n  %.500s", strings.TrimRight(line, "\r\n")))
	}
	return shown
}
