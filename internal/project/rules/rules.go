// Package rules finds the projects that some folders hold or are part of, and reads
// what each of them denies a box. A box may have written any of those files, so what
// is not approved can only add to the restrictions.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/files"
	"boxbuild/internal/project/root"
	"boxbuild/internal/project/trust"
)

// Rules are the settings of a project's [run] that restrict a box. A zero field restricts nothing.
type Rules struct {
	// File is the real path of the project's file.
	File string `toml:"-"`
	// Approved says that the user has approved Allow, Model and Runtime, which can also widen a box's reach.
	Approved bool `toml:"-"`
	// Outdated says that some of these may come from an earlier version of the file.
	Outdated bool `toml:"-"`

	Network string
	Allow   []string
	Hide    []string
	Private []string
	Model
	Runtime   string
	MaxTokens int64 `toml:"max-tokens"`
	Memory    Size
	CPUs      float64
	Pids      int64
}

// Model says where the project's code may be sent.
type Model struct {
	Provider       string
	ProviderURL    string `toml:"provider-url"`
	ProviderHeader string `toml:"provider-header"`
}

// Size is a number of bytes.
type Size int64

// UnmarshalText reads docker's spelling.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := units.RAMInBytes(string(text))
	*s = Size(size)
	return err
}

// openness orders the network modes.
var openness = map[string]int{"none": 0, "allowlist": 1, "open": 2, "": 2}

// CompareNetworks is negative if the network mode a reaches less than b.
func CompareNetworks(a, b string) int { return openness[a] - openness[b] }

// Lower returns the lower of two limits, where 0 is none.
func Lower[T ~int64 | ~float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// parse ignores unknown keys, which may be a newer boxbuild's.
func parse(text string) (Rules, error) {
	var file struct{ Run Rules }
	err := files.DecodeTOML(text, &file)
	r := file.Run
	if _, known := openness[r.Network]; err == nil && !known {
		err = fmt.Errorf("unknown network mode %.40q", r.Network)
	} else if err == nil && (min(r.MaxTokens, int64(r.Memory), r.Pids) < 0 || r.CPUs < 0 || math.IsNaN(r.CPUs)) {
		err = errors.New("a limit is negative")
	}
	if err != nil {
		return Rules{}, err
	}
	// A file that says nothing of the network restricts nothing.
	switch {
	case r.Network == "open":
		r.Network = ""
	case r.Network == "" && len(r.Allow) > 0:
		r.Network = "allowlist"
	}
	if r.Network != "allowlist" {
		r.Allow = nil
	}
	return r, nil
}

func (r Rules) settings() string {
	r.File, r.Approved, r.Outdated = "", false, false
	return fmt.Sprintf("%v", r)
}

func (r Rules) isEmpty() bool { return r.settings() == Rules{}.settings() }

// read returns what both the file at path and its baseline deny.
func read(path string) (Rules, error) {
	data, readErr := files.ReadRegular(os.DirFS(filepath.Dir(path)), root.FileName, root.MaxFileSize)
	text := trust.Text(data)
	now, err := parse(text)
	if !files.Absent(readErr) {
		err = cmp.Or(readErr, err)
	}
	if now.isEmpty() {
		text = ""
	}
	var baseline trust.Baseline
	record, recordErr := trust.For(path)
	if recordErr == nil {
		if baseline, recordErr = record.Baseline(text); recordErr != nil && (record.Exists() || record.Remembered()) {
			return Rules{}, recordErr
		}
	}
	if err != nil && !baseline.Approved && !baseline.BoxChanged {
		return Rules{}, fmt.Errorf("cannot tell how %s restricts the box: %.200s; correct or rename that file, or mount another folder", path, err)
	}
	// Only a file that could be read was approved or remembered.
	before, _ := parse(baseline.Text)
	if _, err := os.Lstat(filepath.Dir(path)); files.Absent(err) {
		if !baseline.BoxChanged {
			return Rules{}, nil
		} else if len(before.Hide) > 0 {
			return Rules{}, fmt.Errorf("the folder of %s is gone, and a box may have moved the files that it hides. Check that, then run 'boxbuild trust --file %[1]s'", path)
		}
	}
	r := merge(before, now, baseline.Approved)
	r.File, r.Outdated = path, baseline.Text != "" && before.settings() != now.settings()
	return r, nil
}

func merge(before, now Rules, approved bool) Rules {
	r := before
	if CompareNetworks(now.Network, before.Network) < 0 {
		r.Network, r.Allow = now.Network, now.Allow
	} else if now.Network == before.Network {
		r.Allow = Common(before.Allow, now.Allow)
	}
	r.Model, r.Runtime = cmp.Or(before.Model, now.Model), cmp.Or(before.Runtime, now.Runtime)
	r.Approved = approved && r.Model == before.Model && r.Runtime == before.Runtime && (r.Network == before.Network || len(r.Allow) == 0)
	r.MaxTokens, r.Memory = Lower(before.MaxTokens, now.MaxTokens), Lower(before.Memory, now.Memory)
	r.CPUs, r.Pids = Lower(before.CPUs, now.CPUs), Lower(before.Pids, now.Pids)
	r.Private = slices.Concat(before.Private, slices.DeleteFunc(slices.Clone(now.Private), among(before.Private)))
	// An exception would also show a secret file, and its place in the list decides what it shows.
	if !approved || !slices.Equal(before.Hide, now.Hide) {
		r.Hide = WithoutExceptions(now.Hide)
		if !slices.Equal(before.Hide, now.Hide) {
			r.Hide = slices.Concat(WithoutExceptions(before.Hide), r.Hide)
		}
	}
	return r
}

// JoinPatterns joins two lists for one folder, and lets no exception of the second undo the first.
func JoinPatterns(first, second []string) []string {
	if len(first) == 0 || slices.Equal(first, second) {
		return second
	}
	return slices.Concat(first, WithoutExceptions(second))
}

// WithoutExceptions returns the gitignore patterns that hide, and not those that show.
func WithoutExceptions(patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return strings.HasPrefix(pattern, "!") })
}

// Common returns the entries of a that b has too.
func Common(a, b []string) []string {
	inB := among(b)
	return slices.DeleteFunc(slices.Clone(a), func(entry string) bool { return !inB(entry) })
}

func among(list []string) func(string) bool {
	sorted := slices.Sorted(slices.Values(list))
	return func(entry string) bool {
		_, found := slices.BinarySearch(sorted, entry)
		return found
	}
}
