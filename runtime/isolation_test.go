package runtime

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	api "github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/export"
)

// An export has no list of flags of its own. So a flag that isolation gains and an export
// ignores would be dropped in silence, and the exported box would be weaker than a run.
func TestEveryIsolationFlagReachesEachExport(t *testing.T) {
	exports := map[plan.Kind]func(export.Box) []byte{
		plan.Pod: func(box export.Box) []byte {
			written, err := export.Kubernetes(box, export.PodOptions{Name: "box"}, new(export.Report))
			require.NoError(t, err)
			return written
		},
		plan.Editor: func(box export.Box) []byte {
			dir := t.TempDir()
			require.NoError(t, export.Devcontainer{Output: dir}.WriteCompose(box, nil, func([]byte) (string, error) { return "/shared", nil }))
			written, err := os.ReadFile(filepath.Join(dir, "boxbuild.compose.yaml"))
			require.NoError(t, err)
			return written
		},
	}
	// A Pod has the first three by its nature. The others it cannot have, and its report says so.
	notInAPod := []string{"Init", "IpcMode", "RestartPolicy", "MemorySwap", "PidsLimit"}
	// These come from the plan, after isolation.
	ofThePlan := map[string]func(*plan.Limits){"Memory": func(l *plan.Limits) { l.Memory++ }, "CPUShares": func(l *plan.Limits) { l.CPUShares /= 2 }}

	for kind, write := range exports {
		in := newPlanInput(kind)
		in.spec.Limits.CPUs = 2
		made, payload := in.plan(t)
		whole := write(export.Box{Plan: made, Payload: payload, Isolation: confine})
		flags := reflect.ValueOf(confine(made.Box.Confinement.Limits)).Elem()
		for _, field := range reflect.VisibleFields(flags.Type()) {
			if field.Anonymous || flags.FieldByIndex(field.Index).IsZero() || kind == plan.Pod && slices.Contains(notInAPod, field.Name) {
				continue
			}
			changed := *made
			if change := ofThePlan[field.Name]; change != nil {
				change(&changed.Box.Confinement.Limits)
			}
			without := func(limits plan.Limits) *api.HostConfig {
				host := confine(limits)
				reflect.ValueOf(host).Elem().FieldByIndex(field.Index).SetZero()
				return host
			}
			assert.NotEqual(t, string(whole), string(write(export.Box{Plan: &changed, Payload: payload, Isolation: without})), "%s ignores %s", kind, field.Name)
		}
	}
}
