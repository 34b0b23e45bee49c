package editor

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

const nameVariable = "COMPOSE_PROJECT_NAME"

// These are as the Dev Container CLI reads the workspace's .env, with JavaScript's line ends.
var (
	nameLine  = text.Regexp(`(?:^|[\r\n\x{2028}\x{2029}])` + nameVariable + `=([^\r\n\x{2028}\x{2029}]+)`)
	notInName = text.Regexp(`[^-_a-z0-9]`)
)

// checkName refuses another name for the Compose project if the editor would then attach to
// containers that are not this box's, or replace them. A box may have written the file that sets it.
func (b Box) checkName(ctx context.Context, e *container.Engine) error {
	name, source := os.Getenv(nameVariable), "the editor's environment"
	if name == "" {
		source = filepath.Join(b.Workspace, ".env")
		content, err := files.Read(source, 16*units.MiB)
		if info, statErr := os.Stat(source); err != nil && statErr == nil && !info.IsDir() {
			return err
		} else if found := nameLine().FindSubmatch(content); found != nil {
			name = string(found[1])
		}
	}
	if name = notInName().ReplaceAllString(strings.ToLower(name), ""); name == "" || name == b.Project {
		return nil
	}
	all, err := containers(ctx, e, composeProject+"="+name)
	for _, c := range all {
		if service := c.Labels[composeService]; c.Labels[labelProject] != b.Project && (service == plan.BoxPart || service == plan.GatewayPart) {
			return fault.Of(fault.ErrConflict, "%s in %s would make the editor take the container %s for this box's; change or remove that variable", nameVariable, source, nameOf(c))
		}
	}
	return err
}
