package clone

import (
	"context"
	_ "embed"
	"strings"

	"boxbuild/internal/box/contract"
)

//go:embed inbox/begin_send.sh
var beginSendScript string

// LostAndFound is in the root of many file systems, and so of many claims. It is nobody's content.
const LostAndFound = "lost+found"

// BeginSend prepares a folder for [Repo.Seed] while a box is waiting for it: it marks the folder as incomplete, and
// removes what an interrupted send of the same clone has left. If the folder has other content, it only describes that.
func BeginSend(ctx context.Context, id string, run Runner) (content string, err error) {
	names := newListing()
	if err := run(ctx, beginSendScript, []string{contract.SendingMark, LostAndFound, id}, nil, &names); err != nil || len(names.Bytes()) == 0 {
		return "", err
	}
	return quoteFew(strings.Split(strings.TrimSuffix(string(names.Bytes()), "\x00"), "\x00")), nil
}

// EndSend lets the box start.
func EndSend(ctx context.Context, run Runner) error {
	return run(ctx, `rm -f -- "$1"`, []string{contract.SendingMark}, nil, nil)
}
