package clone

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
)

//go:embed inbox/survey.sh
var surveyScript string

// MaxSurvey limits the size of a clone's list of changes, to about 300,000 files.
const MaxSurvey = 48 << 20

// A Survey lists the files of a clone at one moment, except those that git ignores. It is a line with the id
// of a commit, followed by the differences from that commit in the format of 'git diff --raw -z'.
type Survey []byte

// SurveyOf returns the survey of a folder that holds just this commit.
func SurveyOf(commit string) Survey { return Survey(commit + "\n") }

// TakeSurvey writes a survey to out once ready reaches EOF. It uses the same base
// commit as previous, which may be nil.
func TakeSurvey(ctx context.Context, previous Survey, run Runner, ready io.Reader, out io.Writer) error {
	return run(ctx, folderScript+surveyScript, []string{cmp.Or(previous.base(), "HEAD")}, ready, out)
}

func (s Survey) base() string {
	if base, _, _ := bytes.Cut(s, []byte("\n")); objectID.Match(base) {
		return string(base)
	}
	return ""
}

// A revision is a file's mode and blob, in the survey's base and in the folder. It is "" where there is none.
type revision struct{ base, now string }

func (s Survey) parse() (map[string]revision, error) {
	damaged := errors.New("the list of the clone's changes is damaged")
	_, rest, _ := strings.Cut(string(s), "\n")
	if s.base() == "" {
		return nil, damaged
	}
	version := func(mode, blob string) string {
		if strings.Trim(mode, ":0") == "" {
			return ""
		}
		return strings.TrimPrefix(mode, ":") + " " + blob
	}
	found := map[string]revision{}
	for rest != "" {
		var header, path string
		var whole bool
		header, rest, _ = strings.Cut(rest, "\x00")
		path, rest, whole = strings.Cut(rest, "\x00")
		fields := strings.SplitN(header, " ", 6)
		if !whole || len(fields) != 5 {
			return nil, damaged
		}
		found[path] = revision{version(fields[0], fields[2]), version(fields[1], fields[3])}
	}
	return found, nil
}

// Existence says whether a file that changed was there before, and is there after.
type Existence struct{ Before, After bool }

// Since yields, in order, the paths that have changed since an earlier survey with the same base commit.
func (s Survey) Since(earlier Survey) (iter.Seq2[string, Existence], error) {
	before, beforeErr := earlier.parse()
	after, afterErr := s.parse()
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	} else if s.base() != earlier.base() {
		return nil, errors.New("the lists of the clone's changes start from different commits")
	}
	// A path that a survey does not list is unchanged from the base.
	for path, r := range before {
		if _, listed := after[path]; !listed {
			after[path] = revision{r.base, r.base}
		}
	}
	return func(yield func(string, Existence) bool) {
		for _, path := range slices.Sorted(maps.Keys(after)) {
			was, now := after[path].base, after[path].now
			if r, listed := before[path]; listed {
				was = r.now
			}
			if was != now && !yield(path, Existence{was != "", now != ""}) {
				return
			}
		}
	}, nil
}
