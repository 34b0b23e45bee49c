package runtime

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/service"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/box/warm"
	"boxbuild/internal/box/work"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/provider"
	"boxbuild/internal/serviceimage"
)

// A request is what the kind of box adds to a spec.
type request struct {
	Kind plan.Kind
	// Folders are the workspace or the repositories. With Clone, the box gets the private clones of that name in their place.
	Folders mounts.Folders
	Clone   string
	Command []string
	// Dir is where the command starts, in the box. Empty means /workspace.
	Dir string
	// WorkspaceID names a box that lasts, and SandboxID owns a sandbox's volumes.
	WorkspaceID, SandboxID string
	// Volumes are a sandbox's, and Disk is its limit.
	Volumes warm.Volumes
	Disk    int64
	// APIKey is Gateway.APIKey.
	APIKey string
	// UnenforcedPolicy lets a Pod start without a check that it is closed.
	UnenforcedPolicy bool
}

// facts are all that a plan depends on, beside its spec and its request.
type facts struct {
	Engine engine.Facts
	// Remote says that the engine is on another machine.
	Remote bool
	Image  container.Image
	// Services are complete, with what their own images say.
	Services map[string]plan.Service
	// NewData says that one of them has no data yet, in a run.
	NewData bool
	User    plan.User
	Files   workspace.Facts
	Venvs   []string
	Home    contract.HomeLayout
	// Network is the engine's name for Network.Join.
	Network string
	// Registries are those of the image's toolchains.
	Registries toolchain.Registries
	// Keys are the providers' keys and the secrets in this process's environment, which must stay out of the history.
	Keys map[string]string
	// Owner is whose state the box opens, and Clones are the volumes of its private clones.
	Owner    string
	Clones   []mounts.Mount
	Personal personalFacts
	// Warm says that a sandbox's volumes are filled before it is made.
	Warm bool
	container.Setup
	Warnings []fault.Message
}

func (f *facts) warnf(format string, args ...any) {
	f.Warnings = append(f.Warnings, fault.Messagef(format, args...))
}

// draft checks a box against this host, and opens its state. clones may be nil for a box with none.
func (e *Engine) draft(ctx context.Context, spec Spec, req request, clones *work.Use) (*container.Draft, error) {
	spec, err := e.restrict(spec, req)
	if err != nil {
		return nil, err
	}
	f, survey, err := e.gatherFacts(ctx, spec, req)
	if err != nil {
		return nil, err
	}
	if err := e.gatherPersonal(ctx, spec, req, f); err != nil {
		return nil, err
	}
	// What the plan would refuse must not cost a clone, or a box's guard.
	outline, _, err := makePlan(spec, req, *f)
	if err != nil {
		return nil, err
	}
	if err := e.openState(ctx, spec, req, clones, f); err != nil {
		return nil, err
	}
	return &container.Draft{
		Files: survey, WritableGit: spec.WritableGit, Owner: f.Owner,
		Main: min(len(req.Folders), len(survey.Folders)), Outline: outline,
		Plan: func(setup container.Setup) (*plan.Plan, plan.Payload, error) {
			complete := *f
			complete.Setup = setup
			return makePlan(spec, req, complete)
		},
	}, nil
}

// restrict returns a valid spec with its projects' restrictions.
func (e *Engine) restrict(spec Spec, req request) (Spec, error) {
	if spec.Image == "" {
		return spec, fault.Invalid("no image was named")
	}
	if err := spec.Validate(); err != nil {
		return spec, err
	}
	if c := e.boxes.Client; c.Remote() && req.Clone == "" && len(req.Folders)+len(spec.Mounts) > 0 {
		return spec, fault.Invalid("the engine at %s (from %s) is on another machine, and cannot mount this one's folders; work on a private clone, with %s, or choose a local engine",
			c.Host(), c.Origin(), fault.Field("RunOptions.Clone"))
	}
	return spec.Restrict(RestrictOptions{Folders: req.Folders.Sources(), Cloned: req.Clone != "", StateDir: e.boxes.State.Dir()})
}

func (e *Engine) gatherFacts(ctx context.Context, spec Spec, req request) (*facts, *workspace.Survey, error) {
	// Asked meanwhile, so that it costs a run no time.
	inspected := sync.OnceValues(func() (container.Image, error) { return e.boxes.InspectImage(ctx, spec.Image) })
	go func() { _, _ = inspected() }()

	f := &facts{Remote: e.boxes.Client.Remote(), Keys: keysInEnvironment(spec.Network)}
	var err error
	if f.Engine, err = e.boxes.Facts(ctx, spec.Runtime); err != nil {
		return nil, nil, err
	}
	if len(spec.Services) > 0 && f.Engine.OwnKernel(spec.Runtime) {
		return nil, nil, fault.Invalid("under the runtime %s a service cannot share the box's localhost; leave the services out with %s, and start the server in the box",
			cmp.Or(spec.Runtime, f.Engine.DefaultRuntime), fault.Field("Spec.Services").Is("nil"))
	}
	folders := e.foldersOf(spec, req)
	if err := f.chooseUser(spec, folders.Main); err != nil {
		return nil, nil, err
	}
	// This error waits, so that what is wrong with the request is reported before an image is built for it.
	image, imageErr := inspected()
	f.Image, folders.Private = image, slices.Concat(spec.Private, image.Agent.State)
	f.chooseHome(spec, folders.Further)
	folders.Home = f.Home
	survey, err := workspace.Look(folders)
	if err != nil {
		return nil, nil, err
	}
	f.Files, f.Venvs = survey.Facts, ownVenvs(spec, req, survey.Facts, folders.Walks)
	if spec.Network.Join != "" {
		if f.Network, err = e.boxes.FindNetwork(ctx, spec.Network.Join); err != nil {
			return nil, nil, err
		}
	}
	if err := cmp.Or(e.checkSharing(ctx, spec, f), imageErr, checkStart(req, f.Files)); err != nil {
		return nil, nil, err
	}
	if n := len(f.Files.Private); n > image.Slots {
		return nil, nil, fault.Invalid("%d folders would be private, and the image %s has room for %d; build it again with this boxbuild, or name fewer", n, spec.Image, image.Slots)
	}
	if f.Registries, err = registriesOf(spec, req, image, f.Files.Folders); err != nil {
		return nil, nil, err
	}
	f.Services, err = e.inspectServices(ctx, spec)
	return f, survey, err
}

// foldersOf lacks the private folders, some of which are the image's agent's.
func (e *Engine) foldersOf(spec Spec, req request) workspace.Request {
	r := workspace.Request{
		State: e.boxes.State, Socket: strings.TrimPrefix(e.boxes.Client.Host(), "unix://"),
		PrivateOnHost: spec.restricted.private, ReadOnly: spec.ReadOnly, Hiding: spec.hiding(),
		// A second try with this spec, as after a build, walks again.
		Walks: spec.restricted.walks.Take(),
	}
	if req.Clone == "" {
		r.Main = req.Folders
		for _, m := range spec.Mounts {
			r.Further = append(r.Further, mounts.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
		}
	}
	return r
}

func (s Spec) hiding() workspace.Hiding {
	return workspace.Hiding{Hide: s.Hide, HideUnder: s.HideUnder, Hidden: s.Hidden}
}

// checkStart refuses a folder to start in that the host lacks.
func checkStart(req request, files workspace.Facts) error {
	if dir, mounted := files.Folders.OnHost(req.Dir); mounted && !files.Replaces(req.Dir) {
		_, err := workspace.Resolve(dir)
		return err
	}
	return nil
}

func keysInEnvironment(n Network) map[string]string {
	keys := map[string]string{}
	for _, p := range provider.All {
		keys[p.KeyVariable] = os.Getenv(p.KeyVariable)
	}
	for name := range n.Secrets {
		keys[name] = os.Getenv(name)
	}
	return keys
}

// inspectServices completes the services from the engine's images, pulled or loaded.
func (e *Engine) inspectServices(ctx context.Context, spec Spec) (map[string]plan.Service, error) {
	ids := map[string]string{}
	all, err := completeServices(spec, func(name, ref string) (ocispec.ImageConfig, error) {
		config, err := e.boxes.InspectServiceImage(ctx, name, ref)
		if !errors.Is(err, fault.ErrImageNotFound) {
			return config, err
		}
		if ids[name] = e.loadedImage(ctx, ref); ids[name] == "" {
			return config, err
		}
		return e.boxes.InspectServiceImage(ctx, name, ids[name])
	})
	for name, s := range all {
		s.ImageID = ids[name]
		all[name] = s
	}
	return all, err
}

// loadedImage returns the ID of an image that the engine got from the cache, or "". A failure
// counts as a missing image, and whoever then gets the image reports it.
func (e *Engine) loadedImage(ctx context.Context, ref string) string {
	fetcher, err := fetch.CacheOnly()
	if err != nil {
		return ""
	}
	found, _ := serviceimage.FindLoaded(ctx, &images.Store{Engine: e.boxes.Client}, fetcher, ref)
	if found == nil {
		return ""
	}
	return found.ID.String()
}

// completeServices calls inspect for each service that has an image of its own.
func completeServices(spec Spec, inspect func(name, ref string) (ocispec.ImageConfig, error)) (all map[string]plan.Service, err error) {
	all = map[string]plan.Service{}
	for name, s := range spec.Services {
		var image ocispec.ImageConfig
		if s.Image != "" {
			if image, err = inspect(name, s.Image); err != nil {
				return nil, err
			}
		}
		if all[name], err = plan.NewService(name, service.Service(s), image); err != nil {
			return nil, err
		}
	}
	return all, nil
}
