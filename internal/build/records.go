package build

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/opencontainers/go-digest"
)

// A record is an answer that took a network or a build to find. It is part of
// the cache: one that is missing or unreadable is found again. A new format
// takes a new folder.
const recordsDir = "records-v1"

type recordKind string

const (
	boxOf      recordKind = "box"
	fallbackOf recordKind = "fallback"
	configOf   recordKind = "config"
	sizeOf     recordKind = "size"
)

func recordPath(kind recordKind, question any) (string, error) {
	encoded, err := json.Marshal(question)
	if err != nil {
		return "", err
	}
	dir, err := folder(recordsDir)
	return filepath.Join(dir, string(kind)+"-"+digest.FromBytes(encoded).Encoded()+".json"), err
}

func remember(kind recordKind, question, answer any) {
	path, pathErr := recordPath(kind, question)
	if encoded, err := json.Marshal(answer); err == nil && pathErr == nil {
		_ = atomicwriter.WriteFile(path, encoded, 0o644)
	}
}

func recall(kind recordKind, question, answer any) bool {
	path, err := recordPath(kind, question)
	if err != nil {
		return false
	}
	encoded, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(encoded, answer) != nil {
		return false
	}
	// Pruning goes by last use.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return true
}
