// Package export writes a box for another program to start: Kubernetes, or an editor.
//
// It has no list of isolation flags. It translates the engine's configuration that a
// run would get, and takes each setting out of it as it goes. A setting that is left
// is an error, so none can be dropped in silence.
package export

import (
	"fmt"
	"reflect"
	"slices"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/container"
)

// Isolation is what every container of a box starts from.
type Isolation = func(container.Limits) *api.HostConfig

// Report is what the user should know of an export.
type Report struct {
	// Gaps say what a run enforces or gives, and the export does not.
	Gaps []string
	// Steps are the commands that put it to use.
	Steps []string
}

func (r *Report) gapf(format string, args ...any) {
	gap := fmt.Sprintf(format, args...)
	// Every container of a box has the same ones.
	if !slices.Contains(r.Gaps, gap) {
		r.Gaps = append(r.Gaps, gap)
	}
}

func (r *Report) stepf(format string, args ...any) {
	r.Steps = append(r.Steps, fmt.Sprintf(format, args...))
}

// take returns a setting, and marks it as translated.
func take[T any](setting *T) (value T) {
	value, *setting = *setting, value
	return value
}

// allTaken names a setting that is left in one of these structs.
func allTaken(target string, structs ...any) error {
	for _, s := range structs {
		value := reflect.ValueOf(s)
		for _, field := range reflect.VisibleFields(value.Type()) {
			left := value.FieldByIndex(field.Index)
			empty := left.IsZero() || (left.Kind() == reflect.Slice || left.Kind() == reflect.Map) && left.Len() == 0
			if !empty && !field.Anonymous {
				return untranslated(target, field.Name)
			}
		}
	}
	return nil
}

func untranslated(target, setting string) error {
	return fmt.Errorf("the box has the setting %s, which this boxbuild cannot write for %s; nothing was exported, since the box would be weaker than a run", setting, target)
}
