package editor

import (
	"encoding/json"
	"fmt"

	"github.com/docker/go-units"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

const exportAgain = "run 'boxbuild export devcontainer' again"

var format = state.Format{Version: 1, MaxSize: 16 * units.MiB, Indent: true, Repair: exportAgain}

// A Record is the command line of an export, which each start repeats. No box can write it.
type Record struct {
	Version int `json:"version"`
	// Dir is where the command ran.
	Dir   string   `json:"dir"`
	Flags []string `json:"flags"`
	// Variables are those that stand for flags, or name boxbuild's folders. An editor need not have the shell's.
	Variables map[string]string `json:"variables"`
}

// Path is by the record's content, so that it can be named before the export has been checked.
func (r Record) Path(store state.Store) string {
	encoded, _ := json.Marshal(r) // Strings always encode.
	return store.Path(state.Editors, text.ShortHash(string(encoded))+".json")
}

// Save writes the record at its Path.
func (r Record) Save(store state.Store) error {
	path := r.Path(store)
	r.Version = format.Version
	return format.Write(path, r)
}

// ReadRecord is the reverse of [Record.Save].
func ReadRecord(path string) (r Record, err error) {
	if err = format.Read(path, &r, &r.Version); files.Absent(err) {
		err = fmt.Errorf("the record of this export, %s, is gone; %s", path, exportAgain)
	}
	return r, err
}
