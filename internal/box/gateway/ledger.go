package gateway

import (
	"time"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// FileLedger keeps the tokens of one start of a box, so that a new gateway gives it no new allowance.
type FileLedger struct {
	Path string
	// StartedAt tells that start from others. It is zero if the count lasts as long as the file.
	StartedAt time.Time
	// Repair says what to do if the file is damaged.
	Repair string
}

type ledgerRecord struct {
	Version   int       `json:"version"`
	StartedAt time.Time `json:"startedAt"`
	Usage
}

func (l FileLedger) format() state.Format {
	return state.Format{Version: 1, MaxSize: 4 << 10, Repair: l.Repair}
}

// Load returns no usage if the file is missing, or is of another start.
func (l FileLedger) Load() (Usage, error) {
	var record ledgerRecord
	err := l.format().Read(l.Path, &record, &record.Version)
	if files.Absent(err) || err == nil && !record.StartedAt.Equal(l.StartedAt) {
		return Usage{}, nil
	}
	return record.Usage, err
}

// Save waits for the disk, since a file that a power cut damaged would keep the next start from its gateway.
func (l FileLedger) Save(usage Usage) error {
	return l.format().Write(l.Path, ledgerRecord{l.format().Version, l.StartedAt, usage})
}
