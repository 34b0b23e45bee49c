package container

import (
	"time"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

var ledgerFormat = state.Format{Version: 1, MaxSize: 4 << 10, Repair: "stop the sandbox and delete the file"}

// tokenLedger keeps the tokens of one start of a sandbox, so that a new gateway gives it no new allowance.
type tokenLedger struct {
	path      string
	startedAt time.Time
}

type ledgerRecord struct {
	Version   int       `json:"version"`
	StartedAt time.Time `json:"startedAt"`
	gateway.Usage
}

func (e *Engine) ledgerPath(box string) string { return e.State.Path(state.TokenCounts, box+".json") }

// RemoveTokenCount is for a sandbox that is destroyed. The history knows it as box.
func (e *Engine) RemoveTokenCount(box string) error { return state.Remove(e.ledgerPath(box)) }

func (l tokenLedger) Load() (gateway.Usage, error) {
	var record ledgerRecord
	err := ledgerFormat.Read(l.path, &record, &record.Version)
	if files.Absent(err) || err == nil && !record.StartedAt.Equal(l.startedAt) {
		return gateway.Usage{}, nil
	}
	return record.Usage, err
}

func (l tokenLedger) Save(usage gateway.Usage) error {
	// It waits for the disk, since a file that a power cut damaged would keep the next start from its gateway.
	return ledgerFormat.Write(l.path, ledgerRecord{ledgerFormat.Version, l.startedAt, usage})
}
