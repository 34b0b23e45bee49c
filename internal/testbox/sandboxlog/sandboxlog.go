// Package sandboxlog generates a long event log, for benchmarks.
package sandboxlog

import (
	"context"
	"errors"
	"fmt"
	"os"

	"boxbuild/internal/box/eventlog"
	"boxbuild/internal/state"
)

// Fill writes at least n events, of sandboxes that came and went, under
// stateDir, which is $XDG_STATE_HOME/boxbuild. Create real sandboxes afterwards:
// there must be no log yet.
func Fill(ctx context.Context, stateDir string, n int) error {
	dir := state.Store(stateDir).Path(state.Sandboxes, "log")
	if _, err := os.Stat(dir); err == nil {
		return errors.New(dir + " exists already")
	}
	var entries []eventlog.Entry
	for i := 0; len(entries) < n; i++ {
		ids := fmt.Sprintf(`"workspaceId":"past-%d","sandboxId":"%032x"`, i, i)
		for _, event := range [][2]string{
			{"created", fmt.Sprintf(`,"sandbox":{"id":"%032x","workspaceId":"past-%d","containerId":"%064x"}`, i, i, i)},
			{"started", `,"startedAt":"2026-01-01T00:00:00Z"`},
			{"health_updated", `,"health":{"checkedAt":"2026-01-01T00:00:30Z","healthy":true,"memoryBytes":1048576}`},
			{"stopped", `,"reason":"requested"`},
			{"destroyed", ""},
		} {
			entries = append(entries, eventlog.Entry{Type: "sandbox_" + event[0], Data: []byte("{" + ids + event[1] + "}")})
		}
	}
	// Every one of them is destroyed, so the resulting state is empty.
	log := eventlog.Log[struct{}]{Dir: dir, Transient: "sandbox_health_updated", Apply: func(*struct{}, eventlog.Entry) error { return nil }}
	_, err := log.Update(ctx, func(struct{}) ([]eventlog.Entry, error) { return entries, nil })
	return err
}
