package cli

import (
	"bufio"
	"context"
	"io"
	"strings"
)

// answerLimit is how much of a reply to a question is read.
const answerLimit = 1024

// answer reads the reply to a question whose default is no.
func (a *app) answer(ctx context.Context) (yes, answered bool) {
	// In a goroutine, because Ctrl-C cancels the context and does not end the read.
	reply := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(a.stdin, answerLimit)).ReadString('\n')
		reply <- line
	}()
	select {
	case line := <-reply:
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes", line != ""
	case <-ctx.Done():
		return false, false
	}
}
