package relock

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// remember answers a question whose answer never changes from the cache, so that
// `run` with an override or a base image needs no network after the first time.
// A record is a line with a checksum, and then JSON.
func remember[T any](e Env, question string, ask func() (T, error)) (T, error) {
	path := filepath.Join(e.Fetcher.Dir(), "resolved", "v1", fmt.Sprintf("%x", sha256.Sum256([]byte(question))))
	checksum := func(data []byte) []byte { return fmt.Appendf(nil, "%x", sha256.Sum256(data)) }

	var answer T
	record, _ := os.ReadFile(path)
	if sum, data, _ := bytes.Cut(record, []byte("\n")); bytes.Equal(sum, checksum(data)) && json.Unmarshal(data, &answer) == nil {
		return answer, nil
	}
	answer, err := ask()
	if err != nil {
		return answer, err
	}
	// The answer is good even if it cannot be kept, and the checksum exposes a torn record.
	if data, err := json.Marshal(answer); err == nil && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = os.WriteFile(path, fmt.Appendf(nil, "%s\n%s", checksum(data), data), 0o644)
	}
	return answer, nil
}
