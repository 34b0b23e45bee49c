package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"boxbuild/internal/box/terminal"
)

// answerLimit is how much of the replies to questions is read.
const answerLimit = 1024

// canAsk reports whether a question that is written to out would be seen, and could be answered.
func (a *app) canAsk(out *os.File) bool {
	return terminal.Is(a.stdin) && terminal.Is(out) && !terminal.Background(a.stdin)
}

// answer reads the reply to a question whose default is no.
func (a *app) answer(ctx context.Context) (yes, answered bool) {
	line, answered := a.reply(ctx)
	word := strings.ToLower(line)
	return word == "y" || word == "yes", answered
}

// reply reads a line, without the space around it.
func (a *app) reply(ctx context.Context) (_ string, answered bool) {
	if a.answers == nil {
		a.answers = bufio.NewReader(io.LimitReader(a.stdin, answerLimit))
	}
	// In a goroutine, because Ctrl-C cancels the context and does not end the read.
	reply := make(chan string, 1)
	go func() {
		line, _ := a.answers.ReadString('\n')
		reply <- line
	}()
	select {
	case line := <-reply:
		return strings.TrimSpace(line), line != ""
	case <-ctx.Done():
		return "", false
	}
}

// confirm asks whether to change something.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	if _, err := io.WriteString(a.stdout, question+" [y/N] "); err != nil {
		return false, err
	}
	switch yes, answered := a.answer(ctx); {
	case yes:
		return true, nil
	case !answered:
		_, _ = fmt.Fprintln(a.stdout)
		return false, errors.New("nothing was changed, because there was no answer; --yes goes ahead without asking")
	}
	a.note("nothing was changed")
	return false, nil
}
