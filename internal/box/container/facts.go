package container

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// This file asks the engine what a plan depends on.

// Facts refuses an engine that cannot run a box, or lacks this OCI runtime.
func (e *Engine) Facts(ctx context.Context, runtime string) (engine.Facts, error) {
	facts, err := e.Client.Facts(ctx)
	if err != nil {
		return facts, fault.Engine("prepare the box", err)
	}
	if problem := cmp.Or(facts.Problem(), facts.RuntimeProblem(runtime)); problem != nil {
		return facts, fault.Invalid("%w", problem)
	}
	return facts, nil
}

// sharesHost reports whether a container runs on this machine's kernel, and may use any file that it is given.
func (e *Engine) sharesHost(facts engine.Facts, c plan.Container) bool {
	return runtime.GOOS == "linux" && !e.Client.Remote() && !facts.OwnFiles && !facts.SELinux && !facts.OwnKernel(c.Confinement.Runtime)
}

// Image is what a plan needs to know of a box's image.
type Image struct {
	ID                  string
	Agent               agent.Agent
	Entrypoint, Command []string
	Env                 []string
	// AgentVersion is empty if the image does not say.
	AgentVersion string
	// Toolchains are those that it has beside Python.
	Toolchains []string
	// HomeLinks are as in contract.HomeLayout.
	HomeLinks []string
	// Slots is how many private folders it has room for.
	Slots int
	// ForwardsPorts says that its entrypoint can forward ports to the box's loopback.
	ForwardsPorts bool
	// HasHelper is false for an image from an older release, and for one that is not a box.
	HasHelper bool
}

// Prepares reports whether the image has our entrypoint, in a version that prepares the home folder and the user's files.
func (i Image) Prepares() bool {
	return i.HasHelper && slices.Equal(i.Entrypoint, []string{contract.Entrypoint})
}

// InspectImage refuses, as invalid, an image that is too new.
func (e *Engine) InspectImage(ctx context.Context, ref string) (Image, error) {
	found, err := e.Client.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return Image{}, noImage(ref, err)
	} else if err != nil || found.Config == nil {
		return Image{Agent: agent.Default}, fault.Engine("inspect the image", err)
	}
	return ImageOf(ref, found.ID, found.Config.ImageConfig)
}

// ImageOf reads the configuration of the image ref, and refuses one that is too new.
func ImageOf(ref, id string, config ocispec.ImageConfig) (Image, error) {
	version, err := contract.VersionOf(config.Labels)
	row, agentErr := agent.FromLabels(config.Labels)
	if err := cmp.Or(err, agentErr); err != nil {
		return Image{}, fault.Invalid("cannot run the image %s: %w", ref, err)
	}
	return Image{
		ID: id, Agent: row, Entrypoint: config.Entrypoint, Command: config.Cmd, HasHelper: version >= contract.HelperVersion,
		AgentVersion: config.Labels[contract.LabelAgentVersion], HomeLinks: contract.LinksOf(config.Labels),
		Env: config.Env, Slots: contract.SlotsOf(config.Labels), Toolchains: strings.Fields(config.Labels[contract.LabelToolchains]),
		// A derived image inherits the label, and may replace the entrypoint.
		ForwardsPorts: version >= 1 && slices.Equal(config.Entrypoint, []string{contract.Entrypoint}),
	}, nil
}

func noImage(image string, err error) error {
	return fault.Of(fault.ErrImageNotFound, "the engine has no image %s; 'boxbuild image' builds the box (%w)", image, err)
}

// InspectServiceImage returns the configuration of the image of the service with this name.
func (e *Engine) InspectServiceImage(ctx context.Context, name, ref string) (ocispec.ImageConfig, error) {
	image, err := e.Client.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return ocispec.ImageConfig{}, fault.Of(fault.ErrImageNotFound, "the engine has no image %s for the service %q; pull it (%w)", ref, name, err)
	} else if err != nil || image.Config == nil {
		return ocispec.ImageConfig{}, fault.Engine("inspect the image of the service "+name, err)
	}
	return image.Config.ImageConfig, nil
}

// FindNetwork returns the name of a network that a box may join. An id would not do, since
// Compose makes its network anew at each 'up'.
func (e *Engine) FindNetwork(ctx context.Context, name string) (string, error) {
	found, err := e.Client.NetworkInspect(ctx, name, client.NetworkInspectOptions{})
	switch {
	case errdefs.IsNotFound(err):
		return "", fault.Invalid("the engine has no network %s; start what makes it, as with 'docker compose up -d', or see 'docker network ls'", name)
	case err != nil:
		return "", fault.Engine("look for the network "+name, err)
	case found.Network.Driver == "host" || found.Network.Driver == "null":
		return "", fault.Invalid("cannot join %s: a box keeps a network namespace of its own, and reaches the host as host.docker.internal; name a bridge network", name)
	}
	return found.Network.Name, nil
}

// probeLife is how long the answer of a probe, which costs a container, is kept.
const probeLife = time.Hour

// ProbeFolder finds out how an engine in a VM shows a folder to a user.
func (e *Engine) ProbeFolder(ctx context.Context, image string, user plan.User, folder string) (engine.Access, error) {
	record := e.State.Path(state.Probes, text.ShortHash(e.Client.Host()+"\x00"+user.String()+"\x00"+folder))
	if info, err := os.Stat(record); err == nil && time.Since(info.ModTime()).Abs() < probeLife {
		return engine.Writable, nil
	}
	access, err := e.Client.Probe(ctx, image, user.String(), folder)
	// Nothing else is kept, so that a fix shows at once. A lost record costs a probe.
	if access == engine.Writable {
		_ = state.WriteFile(record, nil)
	}
	return access, err
}
