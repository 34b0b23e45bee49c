package engine

import (
	"context"
	"fmt"
	"os"
	"time"

	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// burst is how long one process's facts serve the others. A process keeps its own for far longer.
const burst = 2 * time.Second

var factsFormat = state.Format{MaxSize: 1 << 20}

// ShareFacts makes [Client.Facts] those that another process got a moment ago, or else asks and leaves them for the next.
// Docker runs two programs for each answer, so a hundred commands that start together would keep it busy with that alone.
// After a failure Facts asks again, and reports it.
func (c *Client) ShareFacts(ctx context.Context, store state.Store) {
	// The fields are part of the name, since another version of this program may have others.
	record := store.Path(state.Probes, text.ShortHash(fmt.Sprintf("%s %#v", c.Host(), Facts{})))
	_, _ = c.facts.get(func() (facts Facts, err error) {
		if info, err := os.Stat(record); err == nil && time.Since(info.ModTime()).Abs() < burst && factsFormat.Read(record, &facts, nil) == nil {
			return facts, nil
		}
		if facts, err = c.askFacts(ctx); err != nil {
			return facts, err
		}
		if unlock, err := (state.Lock{Path: record + ".lock"}).Try(); err == nil {
			defer unlock()
			_ = factsFormat.WriteUnsynced(record, facts) // Without it the next process asks.
		}
		return facts, nil
	})
}
