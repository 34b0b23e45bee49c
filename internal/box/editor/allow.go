package editor

import (
	"context"
	"encoding/json"
	"slices"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/allow"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
)

// Running returns the names in the history of the editors' boxes that run.
func Running(ctx context.Context, e *container.Engine) (names []string, err error) {
	all, err := containers(ctx, e, labelStart, composeService+"="+plan.BoxPart)
	for _, c := range all {
		if isRunning(c) {
			names = append(names, c.Labels[labelStart])
		}
	}
	return names, err
}

func (b Box) allowLabel() string {
	encoded, _ := json.Marshal(b.Allow) // Strings always encode.
	return string(encoded)
}

// fits reports whether a running box has b's settings, or would with further entries. A gateway can give none up.
func (b Box) fits(c api.Summary) (further []string, ok bool) {
	var had []string
	if c.Labels[labelSettings] != b.Settings || json.Unmarshal([]byte(c.Labels[labelAllow]), &had) != nil {
		return nil, false
	}
	return without(b.Allow, had), len(without(had, b.Allow)) == 0
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(entry string) bool { return slices.Contains(some, entry) })
}

func (s start) allowed() allow.Box { return allow.Of(s.State, s.ID) }
